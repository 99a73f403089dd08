// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

/// @notice Opens vectors that are Shamir-shared over a prime field of at most 64 bits.
library Shamir {
    /// @dev A share is a string of big-endian words of this many bytes.
    uint256 internal constant WORD = 8;

    /// @param shares At least `threshold` shares of equal length.
    /// @param holders Each share's holder, all different. Holder i has the point x = i + 1.
    /// @return secrets The vector that the first `threshold` shares give.
    /// @return consistent Whether every other share lies on the same polynomials.
    function open(bytes[] calldata shares, uint256[] memory holders, uint256 threshold, uint256 modulus)
        internal
        pure
        returns (uint256[] memory secrets, bool consistent)
    {
        for (uint256 extra = threshold; extra < holders.length; ++extra) {
            uint256[] memory weights = _lagrange(holders, threshold, holders[extra] + 1, modulus);
            if (!_matches(shares[extra], _combine(shares, weights, modulus), modulus)) {
                return (secrets, false);
            }
        }
        return (_combine(shares, _lagrange(holders, threshold, 0, modulus), modulus), true);
    }

    /// @notice The representative of a field element that is nearest to zero.
    function centre(uint256 element, uint256 modulus) internal pure returns (int256) {
        // forge-lint: disable-next-line(unsafe-typecast) both are below 2^64
        return element > modulus / 2 ? int256(element) - int256(modulus) : int256(element);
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

    function _combine(bytes[] calldata shares, uint256[] memory weights, uint256 modulus)
        private
        pure
        returns (uint256[] memory sums)
    {
        sums = new uint256[](shares[0].length / WORD);
        for (uint256 i = 0; i < weights.length; ++i) {
            bytes calldata share = shares[i];
            uint256 weight = weights[i];
            for (uint256 row = 0; row < sums.length; ++row) {
                // A product of two 64-bit numbers, plus a third, cannot overflow.
                unchecked {
                    sums[row] = (sums[row] + weight * _word(share, row)) % modulus;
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
            if (_word(share, row) % modulus != values[row]) return false;
        }
        return true;
    }

    /// @dev Callers keep `row` inside the share. A checked slice would triple the cost of a judgment.
    function _word(bytes calldata share, uint256 row) private pure returns (uint256 word) {
        assembly ("memory-safe") {
            word := shr(192, calldataload(add(share.offset, mul(row, WORD))))
        }
    }
}
