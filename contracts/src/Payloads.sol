// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {PayloadNotPosted} from "./Types.sol";

/// @title Payloads
/// @notice Hashes and measures bytes that arrive as calldata. The bytes stay in their transactions.
/// @dev A payload's digest chains its chunks: d(0) = 0, d(i+1) = sha256(d(i) || chunk i). Every chunk but the
/// last is full, so the digest depends on the bytes alone, and anyone may post or finish any payload.
contract Payloads {
    using SafeCast for uint256;

    struct Location {
        uint64 size;
        uint64 firstBlock;
        uint64 lastBlock;
    }

    /// @notice With this much, a transaction stays under the 128 KB that geth's pool accepts.
    uint256 public constant CHUNK = 122_880;

    /// @notice Whether the federation keeps its payloads in an object store, out of the contracts' sight.
    bool public immutable OFF_CHAIN;

    mapping(bytes32 digest => Location) public locate;

    event ChunkAppended(bytes32 indexed digest, bytes32 prefix);

    error IndirectCall();
    error BadChunkSize(uint256 size);
    error BadPrefix(bytes32 prefix);

    constructor(bool offChain) {
        OFF_CHAIN = offChain;
    }

    /// @param prefix The digest of the chunks before this one, or zero for the first.
    function append(bytes32 prefix, bytes calldata chunk) external {
        // Readers find the chunk in the transaction's input, where a relayed call would not leave it.
        // slither-disable-next-line tx-origin
        require(msg.sender == tx.origin && msg.sender.code.length == 0, IndirectCall());
        require(chunk.length > 0 && chunk.length <= CHUNK, BadChunkSize(chunk.length));
        Location memory before = locate[prefix];
        // slither-disable-next-line incorrect-equality (a size, which only shares a struct with block numbers)
        require(prefix == 0 || (before.size > 0 && before.size % CHUNK == 0), BadPrefix(prefix));

        bytes32 digest = sha256(bytes.concat(prefix, chunk));
        if (locate[digest].size > 0) return;
        uint64 here = block.number.toUint64();
        locate[digest] = Location({
            size: before.size + chunk.length.toUint64(),
            firstBlock: prefix == 0 ? here : before.firstBlock,
            lastBlock: here
        });
        emit ChunkAppended(digest, prefix);
    }

    /// @notice Whether these bytes were posted. With an object store, their readers check instead.
    function holds(bytes32 digest, uint256 size) public view returns (bool) {
        // slither-disable-next-line incorrect-equality (a size, which only shares a struct with block numbers)
        return digest != 0 && size > 0 && (OFF_CHAIN || locate[digest].size == size);
    }

    function requireHeld(bytes32 digest, uint256 size) external view {
        require(holds(digest, size), PayloadNotPosted(digest, size));
    }
}
