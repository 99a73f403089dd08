// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Payloads} from "../src/Payloads.sol";
import {vm} from "./support/Vm.sol";

contract PayloadsTest {
    uint256 constant CHUNK = 122_880;
    Payloads payloads = new Payloads(false);

    function testFuzz_HashesAndMeasuresAChunk(bytes memory data, bytes1 last) public {
        data = bytes.concat(data, last);
        bytes32 digest = append(0, data);
        vm.assertTrue(payloads.holds(digest, data.length));
        vm.assertTrue(!payloads.holds(digest, data.length + 1) && !payloads.holds(~digest, data.length));
    }

    function test_ChainsChunksAndKeepsTheirFirstPosting() public {
        vm.roll(5);
        bytes32 prefix = append(0, new bytes(CHUNK));
        vm.roll(7);
        bytes32 digest = append(prefix, "tail");
        vm.roll(9);
        append(prefix, "tail");
        (uint256 size, uint256 firstBlock, uint256 lastBlock) = payloads.locate(digest);
        vm.assertEq(abi.encode(size, firstBlock, lastBlock), abi.encode(CHUNK + 4, 5, 7));
    }

    function test_AChunkFollowsOnlyAFullOne() public {
        bytes32 short = append(0, "short");
        vm.expectRevert(abi.encodeWithSelector(Payloads.BadPrefix.selector, short));
        append(short, "tail");
        vm.expectRevert(abi.encodeWithSelector(Payloads.BadPrefix.selector, ~short));
        append(~short, "tail");
    }

    function test_RefusesAnEmptyOrOverlongChunk() public {
        vm.expectRevert(abi.encodeWithSelector(Payloads.BadChunkSize.selector, 0));
        append(0, "");
        vm.expectRevert(abi.encodeWithSelector(Payloads.BadChunkSize.selector, CHUNK + 1));
        append(0, new bytes(CHUNK + 1));
    }

    function test_RefusesARelayedChunk() public {
        vm.expectRevert(abi.encodeWithSelector(Payloads.IndirectCall.selector));
        payloads.append(0, "data");
        vm.expectRevert(abi.encodeWithSelector(Payloads.IndirectCall.selector));
        vm.prank(address(this), address(this));
        payloads.append(0, "data");
    }

    function test_AnObjectStoreHoldsAllButNothing() public {
        Payloads store = new Payloads(true);
        vm.assertTrue(store.holds("digest", 1) && !store.holds(0, 1) && !store.holds("digest", 0));
    }

    function append(bytes32 prefix, bytes memory chunk) private returns (bytes32) {
        vm.prank(address(0xA11), address(0xA11));
        payloads.append(prefix, chunk);
        return sha256(bytes.concat(prefix, chunk));
    }
}
