// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

/// @notice Opens vectors that are Shamir-shared over a prime field of at most 64 bits.
library Shamir {
    /// @notice Those who hold shares, with the work that is the same for every vector that they open.
    struct Quorum {
        uint256 modulus;
        // All different. Holder i has the point x = i + 1.
        uint256[] holders;
        // The Lagrange weights that take the first `threshold` shares to the secrets,
        uint256[] toSecrets;
        // and to each further holder's share.
        uint256[][] toSpares;
    }

    /// @dev A share is a string of big-endian words of this many bytes.
    uint256 internal constant WORD = 8;

    /// @param holders At least `threshold` of them.
    function quorumOf(uint256[] memory holders, uint256 threshold, uint256 modulus)
        internal
        pure
        returns (Quorum memory quorum)
    {
        quorum.modulus = modulus;
        quorum.holders = holders;
        quorum.toSecrets = _lagrange(holders, threshold, 0, modulus);
        quorum.toSpares = new uint256[][](holders.length - threshold);
        for (uint256 i = threshold; i < holders.length; ++i) {
            quorum.toSpares[i - threshold] = _lagrange(holders, threshold, holders[i] + 1, modulus);
        }
    }

    /// @param shares One from each holder. Callers make sure that all have the same length.
    /// @return secrets The vector that the first `threshold` shares give, or nothing if not consistent.
    /// @return consistent Whether every other share lies on the same polynomials.
    function open(Quorum memory quorum, bytes[] calldata shares)
        internal
        pure
        returns (uint256[] memory secrets, bool consistent)
    {
        uint256 threshold = quorum.toSecrets.length;
        for (uint256 i = 0; i < quorum.toSpares.length; ++i) {
            uint256[] memory expected = _combine(shares, quorum.toSpares[i], quorum.modulus);
            if (!_matches(shares[threshold + i], expected, quorum.modulus)) return (secrets, false);
        }
        return (_combine(shares, quorum.toSecrets, quorum.modulus), true);
    }

    /// @notice The representative of a reduced field element that is nearest to zero.
    function centre(uint256 element, uint256 modulus) internal pure returns (int256) {
        unchecked {
            // forge-lint: disable-next-line(unsafe-typecast) both are below 2^64
            return element > modulus / 2 ? int256(element) - int256(modulus) : int256(element);
        }
    }

    /// @dev The weights that take the first `threshold` holders' values to the value at `x`.
    function _lagrange(uint256[] memory holders, uint256 threshold, uint256 x, uint256 modulus)
        private
        pure
        returns (uint256[] memory weights)
    {
        weights = new uint256[](threshold);
        for (uint256 i = 0; i < threshold; ++i) {
            uint256 above = 1;
            uint256 below = 1;
            for (uint256 j = 0; j < threshold; ++j) {
                if (j == i) continue;
                above = mulmod(above, modulus + x - (holders[j] + 1), modulus);
                below = mulmod(below, modulus + holders[i] - holders[j], modulus);
            }
            weights[i] = mulmod(above, Math.invMod(below, modulus), modulus);
        }
    }

    /// @dev The weighted sum of the first shares. This loop is most of a judgment's gas, hence the assembly.
    function _combine(bytes[] calldata shares, uint256[] memory weights, uint256 modulus)
        private
        pure
        returns (uint256[] memory sums)
    {
        sums = new uint256[](shares[0].length / WORD);
        for (uint256 i = 0; i < weights.length; ++i) {
            bytes calldata share = shares[i];
            uint256 weight = weights[i];
            // For each row: sums[row] = (sums[row] + weight * word) % modulus, which stays below 2^129.
            assembly ("memory-safe") {
                let word := share.offset
                let sum := add(sums, 32)
                for { let end := add(sum, mul(mload(sums), 32)) } lt(sum, end) { sum := add(sum, 32) } {
                    mstore(sum, addmod(mload(sum), mul(weight, shr(192, calldataload(word))), modulus))
                    word := add(word, WORD)
                }
            }
        }
    }

    function _matches(bytes calldata share, uint256[] memory values, uint256 modulus)
        private
        pure
        returns (bool)
    {
        for (uint256 row = 0; row < values.length; ++row) {
            uint256 word;
            assembly ("memory-safe") {
                word := mod(shr(192, calldataload(add(share.offset, mul(row, WORD)))), modulus)
            }
            if (word != values[row]) return false;
        }
        return true;
    }
}
