// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Errors} from "@openzeppelin/contracts/utils/Errors.sol";
import {Rewards} from "../src/Rewards.sol";
import {Rounds} from "../src/Rounds.sol";
import {Federation} from "../src/Federation.sol";
import {Fixture} from "./support/Fixture.sol";
import {named, Vm, vm} from "./support/Vm.sol";

/// @notice Claims again while it is being paid.
contract Greedy {
    receive() external payable {
        try Rewards(msg.sender).claim(payable(address(this))) {} catch {}
    }
}

contract RewardsTest is Fixture {
    bytes[] earned;

    function test_PaysBySamplesTimesRoundsAccepted() public {
        roster.samples = [100, 200, 300, 150, 250];
        start(10_000);
        play();
        play(0x7, ONE);
        vm.assertEq(rewards.owed(roster.trainers[1]), 2 * 180);
        vm.assertEq(rewards.owed(roster.trainers[4]), 225);
        vm.assertEq(rewards.owed(roster.validators[2]), 2 * 33);
    }

    function test_ARefusalAndASilenceEarnNothingAndEnrichNobody() public {
        start(10_000);
        train(TRAINERS);
        bytes[][] memory shares = sketches(ONE);
        shares[4][0] = "";
        check(0x3, shares);
        vm.assertEq(rewards.owed(roster.trainers[4]) + rewards.owed(roster.validators[2]), 0);
        vm.assertEq(rewards.owed(roster.trainers[0]), 180);
        asAdmin().stop(run);
        vm.assertEq(rewards.owed(ADMIN), 10_000 - 4 * 180 - 2 * 33);
    }

    function test_KeepsPointsWithoutAPool() public {
        start();
        play();
        vm.assertEq(earned[0], abi.encode(run, 1, roster.trainers[0], Federation.Role.Trainer, 100, 0));
        vm.assertEq(earned[7], abi.encode(run, 1, roster.validators[2], Federation.Role.Validator, 1, 0));
    }

    function testFuzz_AllOfAPoolIsPaidOrReturnedEvenWithAddedRounds(uint96 pool, uint24 samples) public {
        roster.samples[0] += samples / 2;
        settings.rounds = 1;
        start(pool);
        settings.rounds = 3;
        asAdmin().configure(run, settings);
        while (current().phase != Rounds.Phase.Ended) play();

        uint256 total = rewards.owed(ADMIN);
        for (uint256 i = 0; i < 5; ++i) {
            total += rewards.owed(roster.trainers[i]) + (i < 3 ? rewards.owed(roster.validators[i]) : 0);
        }
        vm.assertEq(total, pool);
    }

    function test_AClaimPaysOnceEvenIfItReenters() public {
        start(10_000);
        play();
        vm.etch(roster.trainers[0], type(Greedy).runtimeCode);
        claim(0, roster.trainers[0]);
        vm.assertEq(roster.trainers[0].balance, 180);
        vm.expectRevert(abi.encodeWithSelector(Rewards.NothingOwed.selector, roster.trainers[0]));
        claim(0, OUTSIDER);
    }

    function test_AFailedClaimLosesNothing() public {
        start(10_000);
        play();
        vm.expectRevert(abi.encodeWithSelector(Rewards.NoRecipient.selector));
        claim(0, address(0));
        vm.expectRevert(abi.encodeWithSelector(Errors.FailedCall.selector));
        claim(0, address(this));
        claim(0, OUTSIDER);
        vm.assertEq(OUTSIDER.balance, 180);
    }

    function onJudgment(Vm.Log[] memory logs) internal override {
        earned = named(logs, Rewards.Earned.selector);
    }

    function claim(uint256 trainer, address recipient) private {
        vm.prank(roster.trainers[trainer]);
        rewards.claim(payable(recipient));
    }
}
