// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Address} from "@openzeppelin/contracts/utils/Address.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {Federation} from "./Federation.sol";
import {Bitmap} from "./libraries/Bitmap.sol";
import {RATE_ONE, Roster, Unauthorized} from "./Types.sol";

/// @title Rewards
/// @notice Keeps each run's pool and each member's earnings, which members withdraw themselves.
/// @dev Every planned round has an equal budget. A trainer's part of it depends on its own samples alone, so
/// nobody gains from a rival's refusal: what is not earned returns to the funder. Amounts round down.
/// Invariant: the balance covers everything owed plus every pool.
contract Rewards {
    struct Pool {
        address funder;
        uint256 remaining;
        uint256 perRound;
    }

    Federation public immutable FEDERATION;
    address public immutable ROUNDS;

    mapping(uint32 run => Pool) public pools;
    mapping(address account => uint256) public owed;

    /// @param points A trainer's samples, or one for a validator. They are kept with or without a pool.
    event Earned(
        uint32 run, uint32 round, address account, Federation.Role role, uint256 points, uint256 amount
    );
    event Refunded(uint32 run, address funder, uint256 amount);
    event Claimed(address account, address recipient, uint256 amount);

    error NothingOwed(address account);
    error NoRecipient();

    constructor(Federation federation) {
        FEDERATION = federation;
        ROUNDS = federation.parts().rounds;
    }

    function fund(uint32 run, address funder, uint32 rounds) external payable {
        require(msg.sender == address(FEDERATION), Unauthorized(msg.sender));
        pools[run] = Pool({funder: funder, remaining: msg.value, perRound: msg.value / rounds});
    }

    /// @notice Credits one round's accepted trainers and the validators who checked it.
    function credit(uint32 run, uint32 round, uint256 trainers, uint256 validators, uint256 validatorShare)
        external
    {
        require(msg.sender == ROUNDS, Unauthorized(msg.sender));
        Roster memory roster = FEDERATION.rosterOf(run);
        // Rounds that the admin adds later are paid for as long as the pool lasts.
        uint256 budget = Math.min(pools[run].perRound, pools[run].remaining);
        uint256 forValidators = Math.mulDiv(budget, validatorShare, RATE_ONE);
        _creditTrainers(run, round, roster, Bitmap.list(trainers), budget - forValidators);

        uint256[] memory positions = Bitmap.list(validators);
        uint256 amount = forValidators / roster.validators.length;
        for (uint256 i = 0; i < positions.length; ++i) {
            _earn(run, round, roster.validators[positions[i]], Federation.Role.Validator, 1, amount);
        }
    }

    /// @notice Makes what is left of an ended run's pool claimable by its funder.
    function refund(uint32 run) external {
        require(msg.sender == ROUNDS, Unauthorized(msg.sender));
        Pool storage pool = pools[run];
        uint256 amount = pool.remaining;
        pool.remaining = 0;
        owed[pool.funder] += amount;
        emit Refunded(run, pool.funder, amount);
    }

    /// @notice Withdraws all that the caller is owed.
    function claim(address payable recipient) external {
        uint256 amount = owed[msg.sender];
        require(amount > 0, NothingOwed(msg.sender));
        require(recipient != address(0), NoRecipient());
        owed[msg.sender] = 0;
        emit Claimed(msg.sender, recipient, amount);
        Address.sendValue(recipient, amount);
    }

    function _creditTrainers(
        uint32 run,
        uint32 round,
        Roster memory roster,
        uint256[] memory positions,
        uint256 budget
    ) private {
        uint256 allSamples = 0;
        for (uint256 i = 0; i < roster.samples.length; ++i) {
            allSamples += roster.samples[i];
        }
        for (uint256 i = 0; i < positions.length; ++i) {
            uint256 samples = roster.samples[positions[i]];
            uint256 amount = Math.mulDiv(budget, samples, allSamples);
            _earn(run, round, roster.trainers[positions[i]], Federation.Role.Trainer, samples, amount);
        }
    }

    function _earn(
        uint32 run,
        uint32 round,
        address account,
        Federation.Role role,
        uint256 points,
        uint256 amount
    ) private {
        if (amount > 0) {
            pools[run].remaining -= amount;
            owed[account] += amount;
        }
        emit Earned(run, round, account, role, points, amount);
    }
}
