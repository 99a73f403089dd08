// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {MAX_BOUND, RATE_ONE, Terms} from "../Types.sol";

/// @notice The largest norm that the next round's updates may have, per unit of weight.
struct Bound {
    uint64 value;
    // The first adapted value. Without it, trainers at the edge could ratchet the bound up for ever.
    uint64 cap;
}

library NormBound {
    using SafeCast for uint256;

    /// @notice Starts afresh, as the run does and whenever the learning rate or the epochs change.
    function reset(Bound storage bound, Terms memory terms) internal {
        bound.value = terms.firstBound;
        bound.cap = 0;
    }

    /// @param medianNorm Unweighted, so that a few large sites cannot steer it.
    function adapt(Bound storage bound, Terms memory terms, uint256 medianNorm) internal {
        uint256 wanted = Math.min(3 * medianNorm, MAX_BOUND);
        uint256 cap = bound.cap == 0 ? wanted : uint256(bound.cap) * terms.learningRateDecay / RATE_ONE;
        bound.cap = Math.max(terms.boundFloor, cap).toUint64();
        bound.value = Math.max(terms.boundFloor, Math.min(wanted, cap)).toUint64();
    }
}
