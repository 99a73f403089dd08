// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {SignedMath} from "@openzeppelin/contracts/utils/math/SignedMath.sol";
import {Shamir} from "./Shamir.sol";

/// @notice Reads an update's norm and direction from its opened random projections.
library Sketch {
    using SafeCast for uint256;

    /// @dev The CKKS modulus, which is also the field of the key shares.
    uint256 internal constant MODULUS = 281_474_976_694_273;
    uint256 internal constant ROWS = 64;
    /// @dev The unit of cosines and reputations.
    int256 internal constant SCORE_ONE = 1e6;
    /// @dev An update is encoded at scale SCALE / C, where C is the bound rounded up to a power of two.
    uint256 private constant SCALE = 2 ** 41;
    /// @dev The length of the integer vector that stands for the reference direction.
    int256 private constant PROBE_NORM = 1024;

    /// @notice The sum of the squared projections. Each has a quarter of the encoded update's energy.
    function energy(uint256[] memory rows) internal pure returns (uint256 total) {
        // 64 squares of 47 bits cannot overflow.
        unchecked {
            for (uint256 row = 0; row < ROWS; ++row) {
                uint256 magnitude = SignedMath.abs(Shamir.centre(rows[row], MODULUS));
                total += magnitude * magnitude;
            }
        }
    }

    /// @notice The update's norm per unit of weight, in the bound's unit, rounded down.
    /// @dev The embedding of degree 4096 multiplies energy by 2048, and 2048 * 4 / ROWS = 128.
    function norm(uint256 total, uint256 bound, uint256 samples, uint256 largestSamples)
        internal
        pure
        returns (uint256)
    {
        uint256 ceiling = 2 ** Math.log2(bound, Math.Rounding.Ceil);
        return Math.sqrt(128 * total) * ceiling * largestSamples / (SCALE * samples);
    }

    /// @notice Whether a norm is acceptable. It is an estimate, so half as much again as the bound passes.
    function isWithin(uint256 estimate, uint256 bound) internal pure returns (bool) {
        return 2 * estimate <= 3 * bound;
    }

    /// @notice The cosine between the update and the reference direction, rounded towards zero.
    function cosine(uint256[] memory rows, uint256 total) internal pure returns (int256) {
        if (total == 0) return 0;
        int256 product = Shamir.centre(rows[ROWS], MODULUS);
        int256 estimate = 4 * SCORE_ONE * product / (PROBE_NORM * Math.sqrt(total).toInt256());
        return SignedMath.max(-SCORE_ONE, SignedMath.min(SCORE_ONE, estimate));
    }
}
