// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Bitmap} from "./Bitmap.sol";
import {MAX_TRAINERS} from "../Types.sol";

/// @notice Which members of one role a run waits for.
struct Register {
    uint256 present;
    // Those who missed the last round that they were asked to.
    uint256 warned;
}

/// @notice The trainers' strikes and suspensions.
struct Discipline {
    uint8[MAX_TRAINERS] strikes;
    // The first round in which the trainer may be sampled again.
    uint32[MAX_TRAINERS] returnsAt;
}

library Attendance {
    function arrive(Register storage register, uint256 members) internal {
        register.present |= members;
        register.warned &= ~members;
    }

    function depart(Register storage register, uint256 members) internal {
        register.present &= ~members;
    }

    /// @notice A member who misses twice in a row is no longer awaited.
    function record(Register storage register, uint256 asked, uint256 answered) internal {
        uint256 missed = asked & ~answered;
        register.present &= ~(missed & register.warned);
        register.warned = (register.warned | missed) & ~answered;
    }

    /// @return suspended Whether this strike reached the limit.
    function strike(Discipline storage discipline, uint256 trainer, uint8 limit, uint32 returnsAt)
        internal
        returns (bool suspended)
    {
        suspended = ++discipline.strikes[trainer] >= limit;
        if (suspended) {
            discipline.strikes[trainer] = 0;
            discipline.returnsAt[trainer] = returnsAt;
        }
    }

    /// @notice An accepted update takes back one strike, so that rare mishaps never add up.
    /// @return Whether there was one to take back.
    function pardon(Discipline storage discipline, uint256 trainer) internal returns (bool) {
        if (discipline.strikes[trainer] == 0) return false;
        --discipline.strikes[trainer];
        return true;
    }

    function suspendedAmong(Discipline storage discipline, uint256 trainers, uint32 round)
        internal
        view
        returns (uint256 suspended)
    {
        uint256[] memory positions = Bitmap.list(trainers);
        for (uint256 i = 0; i < positions.length; ++i) {
            if (round < discipline.returnsAt[positions[i]]) suspended |= Bitmap.only(positions[i]);
        }
    }
}
