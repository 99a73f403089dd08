// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Federation} from "../src/Federation.sol";
import {Bitmap} from "../src/libraries/Bitmap.sol";
import {Rounds} from "../src/Rounds.sol";
import {
    AlreadyAnswered,
    DeadlinePassed,
    PayloadNotPosted,
    StillAwaited,
    WrongRound,
    WrongSize
} from "../src/Types.sol";
import {Fixture} from "./support/Fixture.sol";
import {vm} from "./support/Vm.sol";

contract TrainingTest is Fixture {
    using Bitmap for uint256;

    function test_RefusesAnOutsider() public {
        start();
        vm.expectRevert(
            abi.encodeWithSelector(
                Federation.NotOnRoster.selector, roster.validators[0], Federation.Role.Trainer
            )
        );
        asValidator(0).submit(run, 1, UPDATE, 6);
        vm.expectRevert(
            abi.encodeWithSelector(Federation.NotOnRoster.selector, address(this), Federation.Role.Trainer)
        );
        rounds.checkIn(run);
    }

    function test_RefusesAnUnsampledTrainer() public {
        terms.sampleSize = 4;
        start();
        uint256 rested = (TRAINERS & ~current().sampled).list()[0];
        vm.expectRevert(abi.encodeWithSelector(Rounds.NotSampled.selector, roster.trainers[rested]));
        asTrainer(rested).submit(run, 1, UPDATE, 6);
    }

    function test_RefusesASecondAnswer() public {
        start();
        asTrainer(0).submit(run, 1, UPDATE, 6);
        vm.expectRevert(abi.encodeWithSelector(AlreadyAnswered.selector, roster.trainers[0]));
        asTrainer(0).submit(run, 1, UPDATE, 6);
        asTrainer(1).decline(run, 1);
        vm.expectRevert(abi.encodeWithSelector(AlreadyAnswered.selector, roster.trainers[1]));
        asTrainer(1).submit(run, 1, UPDATE, 6);
    }

    function test_RefusesTheWrongRound() public {
        start();
        vm.expectRevert(abi.encodeWithSelector(WrongRound.selector, 2, 1));
        asTrainer(0).submit(run, 2, UPDATE, 6);
        play();
        vm.expectRevert(abi.encodeWithSelector(WrongRound.selector, 1, 2));
        asTrainer(0).submit(run, 1, UPDATE, 6);
    }

    function test_RefusesTheWrongSizeClaimedOrMeasured() public {
        start();
        vm.expectRevert(abi.encodeWithSelector(WrongSize.selector, 5, 6));
        asTrainer(0).submit(run, 1, MODEL, 5);
        vm.expectRevert(abi.encodeWithSelector(PayloadNotPosted.selector, MODEL, 6));
        asTrainer(0).submit(run, 1, MODEL, 6);
    }

    function test_TheDeadlineIsTheTrainersLastSecond() public {
        start();
        uint40 deadline = current().deadline;
        vm.assertEq(uint256(deadline), time() + 600);
        vm.warp(deadline - 1);
        asTrainer(0).submit(run, 1, UPDATE, 6);
        vm.expectRevert(abi.encodeWithSelector(StillAwaited.selector, 0x1e, deadline));
        asValidator(0).closeTraining(run, 1, 0);

        vm.warp(deadline);
        asTrainer(1).submit(run, 1, UPDATE, 6);
        asTrainer(2).submit(run, 1, UPDATE, 6);
        vm.expectRevert(abi.encodeWithSelector(StillAwaited.selector, 0x18, deadline));
        asValidator(0).closeTraining(run, 1, 0);

        vm.warp(deadline + 1);
        vm.expectRevert(abi.encodeWithSelector(DeadlinePassed.selector, deadline + 1, deadline));
        asTrainer(3).submit(run, 1, UPDATE, 6);
        asValidator(0).closeTraining(run, 1, 0);
        vm.expectRevert(
            abi.encodeWithSelector(Rounds.WrongPhase.selector, Rounds.Phase.Check, Rounds.Phase.Train)
        );
        asTrainer(3).submit(run, 1, UPDATE, 6);
    }

    function test_ClosesEarlyOnceAllHaveSubmittedOrDeclined() public {
        start();
        uint40 started = time();
        asTrainer(4).decline(run, 1);
        train(0xf);
        assertAt(1, Rounds.Phase.Check);
        vm.assertEq(uint256(time()), started);
    }

    function test_OnlyAValidatorCloses() public {
        start();
        skip(601);
        vm.expectRevert(
            abi.encodeWithSelector(
                Federation.NotOnRoster.selector, roster.trainers[0], Federation.Role.Validator
            )
        );
        asTrainer(0).closeTraining(run, 1, 0);
    }

    function testFuzz_TheChallengeBindsSubmissionsAndNonce(bytes32 nonce) public {
        start();
        bytes32 expected = current().transcript;
        for (uint256 trainer = 0; trainer < 5; ++trainer) {
            asTrainer(trainer).submit(run, 1, UPDATE, 6);
            expected = keccak256(abi.encode(expected, trainer, UPDATE));
        }
        vm.expectEmit();
        emit Rounds.TrainingClosed(run, 1, time(), nonce, keccak256(abi.encode(expected, nonce)));
        asValidator(2).closeTraining(run, 1, nonce);
    }

    function test_SamplingKeepsRequiredSitesAndReachesEveryone() public {
        (terms.sampleSize, terms.requiredTrainers) = (3, 0x4);
        start();
        uint256 seen = 0;
        for (uint256 round = 1; round <= 10; ++round) {
            uint256 sampled = current().sampled;
            vm.assertTrue(sampled.count() == 3 && sampled.has(2));
            seen |= sampled;
            play();
        }
        vm.assertEq(seen, TRAINERS);
    }

    function test_RoundZeroSumsEveryonesStatisticsAndPaysNothing() public {
        (terms.statisticsSize, terms.statisticsBound, terms.sampleSize) = (5, 2 * ONE, 3);
        terms.directed = true;
        start(10 ether);
        vm.assertEq(uint256(current().bound), 2 * ONE);
        vm.expectRevert(abi.encodeWithSelector(WrongSize.selector, 6, 5));
        asTrainer(0).submit(run, 0, UPDATE, 6);
        for (uint256 trainer = 0; trainer < 5; ++trainer) {
            asTrainer(trainer).submit(run, 0, MODEL, 5);
        }
        play(0, ONE);
        assertAt(1, Rounds.Phase.Train);
        vm.assertEq(uint256(current().bound), terms.firstBound);
        vm.assertEq(rewards.owed(roster.trainers[0]), 0);
    }

    function test_AFailedRoundZeroEndsTheRun() public {
        (terms.statisticsSize, terms.statisticsBound) = (6, ONE);
        start(10 ether);
        train(0x3);
        assertAt(0, Rounds.Phase.Ended);
        vm.assertEq(rewards.owed(ADMIN), 10 ether);
    }
}
