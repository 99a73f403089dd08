// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Rounds} from "../src/Rounds.sol";
import {Fixture} from "./support/Fixture.sol";
import {named, vm} from "./support/Vm.sol";

contract AttendanceTest is Fixture {
    function test_TheFirstRoundWaitsOneDeadlineForTheFullRoster() public {
        propose(0);
        checkIn(0x7, 0x3);
        skip(600);
        vm.expectRevert(abi.encodeWithSelector(Rounds.NotReady.selector, run));
        rounds.begin(run);
        skip(1);
        rounds.begin(run);
        vm.assertEq(current().sampled, 0x7);
    }

    function test_NoRoundStartsWithoutTheThresholdOfValidators() public {
        propose(0);
        skip(601);
        checkIn(TRAINERS, 0x4);
        vm.expectRevert(abi.encodeWithSelector(Rounds.NotReady.selector, run));
        rounds.begin(run);
        checkIn(0, 0x1);
        assertAt(1, Rounds.Phase.Train);
    }

    function test_ATrainerWhoMissesTwiceInARowIsNotAwaitedUntilItReturns() public {
        terms.strikeLimit = 9;
        start();
        play(0xf, ONE);
        play(TRAINERS, ONE);
        play(0xf, ONE);
        assertPresent(TRAINERS, VALIDATORS);
        play(0xf, ONE);
        assertPresent(0xf, VALIDATORS);
        vm.assertEq(current().sampled, 0xf);
        checkIn(0x10, 0);
        play();
        vm.assertEq(current().sampled, TRAINERS);
    }

    function test_BelowQuorumOneRoundEndsAndTheRunWaits() public {
        start();
        train(0x3);
        assertAt(1, Rounds.Phase.Waiting);
        assertPresent(0x3, VALIDATORS);
        vm.assertEq(rounds.modelOf(run, 1), 0);
        skip(365 days);
        vm.expectRevert(abi.encodeWithSelector(Rounds.NotReady.selector, run));
        rounds.begin(run);
        checkIn(0x10, 0);
        assertAt(2, Rounds.Phase.Train);
        vm.assertEq(current().sampled, 0x13);
    }

    function test_TheRunWaitsForARequiredSite() public {
        terms.requiredTrainers = 0x10;
        start();
        vm.recordLogs();
        train(0xf);
        vm.assertEq(
            named(vm.getRecordedLogs(), Rounds.RoundEnded.selector)[0],
            abi.encode(run, 1, time(), Rounds.Outcome.RequiredSiteMissing, 0)
        );
        assertAt(1, Rounds.Phase.Waiting);
        checkIn(0x10, 0);
        assertAt(2, Rounds.Phase.Train);
    }

    function test_ASiteThatChecksOutIsNotSampledAgain() public {
        start();
        asTrainer(1).checkOut(run);
        asValidator(2).checkOut(run);
        play();
        assertPresent(0x1d, 0x3);
        vm.assertEq(current().sampled, 0x1d);
    }

    function test_StrikesSuspendForTheAgreedRounds() public {
        start();
        playWithOversized(4);
        vm.assertEq(current().sampled, TRAINERS);
        play(0xf, ONE);
        for (uint256 round = 3; round <= 4; ++round) {
            vm.assertEq(current().sampled, 0xf);
            checkIn(0x10, 0);
            play();
        }
        vm.assertEq(current().sampled, TRAINERS);
    }

    function test_AnAcceptedUpdateTakesBackAStrike() public {
        start();
        for (uint256 i = 0; i < 3; ++i) {
            playWithOversized(4);
            vm.assertEq(current().sampled, TRAINERS);
            play();
        }
    }

    function test_DecliningIsNoStrike() public {
        terms.strikeLimit = 1;
        start();
        asTrainer(4).decline(run, 1);
        play(0xf, ONE);
        vm.assertEq(current().sampled, TRAINERS);
    }

    function test_SuspensionsNeverKeepARoundFromStarting() public {
        terms.strikeLimit = 1;
        start();
        train(TRAINERS);
        check(VALIDATORS, sketches(100 * ONE));
        assertAt(2, Rounds.Phase.Train);
        vm.assertEq(current().sampled, TRAINERS);
    }

    function test_ARequiredSiteIsSampledWhileSuspended() public {
        (terms.strikeLimit, terms.requiredTrainers) = (1, 0x1);
        start();
        train(TRAINERS);
        bytes[][] memory shares = sketches(ONE);
        shares[0] = shares[1] = sketch(0, 100 * ONE, 0);
        check(VALIDATORS, shares);
        vm.assertEq(current().sampled, 0x1d);
    }

    function playWithOversized(uint256 trainer) private {
        train(TRAINERS);
        bytes[][] memory shares = sketches(ONE);
        shares[trainer] = sketch(trainer, 100 * ONE, 0);
        check(VALIDATORS, shares);
        open(MODEL);
    }
}
