// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Rounds} from "../src/Rounds.sol";
import {MAX_BOUND, RATE_ONE, Unauthorized} from "../src/Types.sol";
import {Fixture} from "./support/Fixture.sol";
import {named, vm} from "./support/Vm.sol";

contract SteeringTest is Fixture {
    function test_APausedRunFinishesItsRoundAndStartsNoOther() public {
        start();
        asAdmin().setPaused(run, true);
        play();
        checkIn(0x1, 0);
        assertAt(1, Rounds.Phase.Waiting);
        asAdmin().setPaused(run, false);
        assertAt(2, Rounds.Phase.Train);
    }

    function test_AStoppedRunTakesNothingMore() public {
        start();
        vm.expectRevert(abi.encodeWithSelector(Unauthorized.selector, roster.validators[0]));
        asValidator(0).stop(run);
        asAdmin().stop(run);
        vm.expectRevert(
            abi.encodeWithSelector(Rounds.WrongPhase.selector, Rounds.Phase.Ended, Rounds.Phase.Train)
        );
        asTrainer(0).submit(run, 1, UPDATE, 6);
        vm.expectRevert(abi.encodeWithSelector(Rounds.NotRunning.selector, run));
        asAdmin().stop(run);
        vm.expectRevert(abi.encodeWithSelector(Rounds.NotRunning.selector, run));
        asAdmin().configure(run, settings);
        vm.expectRevert(abi.encodeWithSelector(Rounds.NotRunning.selector, run + 1));
        asAdmin().stop(run + 1);
    }

    function test_FewerRoundsEndTheRunAfterTheCurrentOne() public {
        start();
        play();
        settings.rounds = 1;
        asAdmin().configure(run, settings);
        play();
        assertAt(2, Rounds.Phase.Ended);
    }

    function test_RunsAreIndependent() public {
        start();
        train(TRAINERS);
        start();
        play();
        assertAt(2, Rounds.Phase.Train);
        run = 1;
        assertAt(1, Rounds.Phase.Check);
        check(VALIDATORS, sketches(ONE));
        assertAt(1, Rounds.Phase.Open);
    }

    function test_TheBoundIsThreeTimesTheUnweightedMedian() public {
        (roster.samples[3], roster.samples[4]) = (3200, 3200);
        start();
        assertBound(8 * ONE);
        train(TRAINERS);
        bytes[][] memory shares = sketches(ONE);
        (shares[3], shares[4]) = (sketch(3, 8 * ONE, 0), sketch(4, 8 * ONE, 0));
        check(VALIDATORS, shares);
        open(MODEL);
        assertBound(3 * ONE);
    }

    function test_TheBoundStaysBetweenItsFloorAndItsFirstAdaptedValue() public {
        start();
        play(TRAINERS, ONE);
        play(TRAINERS, 4 * ONE);
        assertBound(3 * ONE);
        play(TRAINERS, ONE / 2);
        assertBound(3 * ONE / 2);
        play(TRAINERS, 2 * ONE);
        assertBound(3 * ONE);
        play(TRAINERS, 0);
        assertBound(terms.boundFloor);
    }

    function test_TheBoundFitsAFloat() public {
        terms.firstBound = uint64(MAX_BOUND);
        start();
        play(TRAINERS, MAX_BOUND);
        assertBound(MAX_BOUND);
    }

    function test_TheCapDecaysWithTheLearningRate() public {
        terms.learningRateDecay = uint64(RATE_ONE / 2);
        start();
        vm.assertEq(rateAfterARound(), 5e9);
        assertBound(3 * ONE);
        vm.assertEq(rateAfterARound(), 25e8);
        assertBound(3 * ONE / 2);
    }

    function test_OtherSettingsLeaveTheScheduleAndTheBoundAlone() public {
        terms.learningRateDecay = uint64(RATE_ONE / 2);
        start();
        play();
        settings.trainSeconds = 5;
        asAdmin().configure(run, settings);
        vm.assertEq(rateAfterARound(), 25e8);
        assertBound(3 * ONE / 2);
        vm.assertEq(uint256(current().deadline), time() + 5);
    }

    function test_ANewRateOrEpochCountResetsTheBoundFromTheNextRound() public {
        terms.learningRateDecay = uint64(RATE_ONE / 2);
        start();
        play();
        settings.learningRate = 7e10;
        asAdmin().configure(run, settings);
        assertBound(3 * ONE);
        vm.assertEq(rateAfterARound(), 7e10);
        assertBound(8 * ONE);
        play(TRAINERS, 4 * ONE);
        assertBound(12 * ONE);

        settings.epochs = 2;
        asAdmin().configure(run, settings);
        vm.assertEq(rateAfterARound(), 175e8);
        assertBound(8 * ONE);
    }

    function rateAfterARound() private returns (uint256) {
        train(TRAINERS);
        check(VALIDATORS, sketches(ONE));
        vm.recordLogs();
        open(MODEL);
        return abi.decode(named(vm.getRecordedLogs(), Rounds.RoundStarted.selector)[0], (uint256[8]))[6];
    }

    function assertBound(uint256 bound) private view {
        vm.assertEq(current().bound, bound);
    }
}
