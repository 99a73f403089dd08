// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Checks} from "../src/Checks.sol";
import {Federation} from "../src/Federation.sol";
import {Bitmap} from "../src/libraries/Bitmap.sol";
import {Rounds} from "../src/Rounds.sol";
import {AlreadyAnswered} from "../src/Types.sol";
import {Fixture} from "./support/Fixture.sol";
import {vm} from "./support/Vm.sol";

/// @notice The open phase, and what one validator can and cannot do.
contract ValidatorsTest is Fixture {
    function test_VotesWaitForTheThresholdOfKeyShares() public {
        startOpening();
        postKeyShares(0x1);
        vm.expectRevert(abi.encodeWithSelector(AlreadyAnswered.selector, roster.validators[0]));
        asValidator(0).postKeyShare(run, 1, MODEL);
        vm.expectRevert(abi.encodeWithSelector(Rounds.TooFewKeyShares.selector, 1, 2));
        asValidator(0).vote(run, 1, MODEL);
        vm.expectRevert(
            abi.encodeWithSelector(Federation.NotOnRoster.selector, ADMIN, Federation.Role.Validator)
        );
        asAdmin().vote(run, 1, MODEL);
    }

    function test_AModelIsFinalOnlyOncePublished() public {
        bytes32 late = sha256(abi.encodePacked(bytes32(0), "later"));
        startOpening();
        open(late);
        vm.expectRevert(abi.encodeWithSelector(Rounds.NotAgreed.selector, late));
        rounds.finalize(run, 1, late);
        publish("later");
        rounds.finalize(run, 1, late);
        vm.assertEq(rounds.modelOf(run, 1), late);
    }

    function test_AVoidRoundMakesNoModel() public {
        startOpening();
        open(rounds.VOID());
        assertAt(2, Rounds.Phase.Train);
        vm.assertEq(rounds.modelOf(run, 1), 0);
        Rounds.Scores memory scores;
        vm.expectRevert(abi.encodeWithSelector(Rounds.NoModel.selector, run, 1));
        asTrainer(0).reportScores(run, 1, scores);
    }

    function test_ALaterVoteReplacesAnEarlierOne() public {
        bytes32 void = rounds.VOID();
        startOpening();
        postKeyShares(VALIDATORS);
        asValidator(0).vote(run, 1, void);
        asValidator(0).vote(run, 1, MODEL);
        asValidator(1).vote(run, 1, void);
        asValidator(2).vote(run, 1, MODEL);
        vm.assertEq(rounds.modelOf(run, 1), MODEL);
    }

    function test_OneLiarCannotInstallAModel() public {
        publish("false");
        bytes32 forged = sha256(abi.encodePacked(bytes32(0), "false"));
        startOpening();
        postKeyShares(VALIDATORS);
        asValidator(2).vote(run, 1, forged);
        asValidator(2).vote(run, 1, forged);
        asValidator(0).vote(run, 1, MODEL);
        vm.expectRevert(abi.encodeWithSelector(Rounds.NotAgreed.selector, forged));
        rounds.finalize(run, 1, forged);
        asValidator(1).vote(run, 1, MODEL);
        vm.assertEq(rounds.modelOf(run, 1), MODEL);
    }

    function test_OneLiarCannotReuseTheLastRoundsVotes() public {
        startOpening();
        open(MODEL);
        train(TRAINERS);
        check(VALIDATORS, sketches(ONE));
        postKeyShares(VALIDATORS);
        asValidator(2).vote(run, 2, MODEL);
        assertAt(2, Rounds.Phase.Open);
    }

    /// @dev Any majority threshold, unanimity included, with or without the others' answers.
    function testFuzz_OneLiarCannotGetARivalSuspended(uint8 size, uint8 answers, uint8 liar, bool missing)
        public
    {
        size = size % 4 + 2;
        seat(4, size);
        (terms.threshold, terms.strikeLimit) = (size / 2 + 1, 1);
        answers = terms.threshold + answers % (size - terms.threshold + 1);
        start();
        train(0xf);
        bytes[][] memory shares = sketches(ONE);
        shares[3][liar % answers] = missing ? bytes("") : sketch(3, 7 * ONE, 0)[liar % answers];

        Judged memory rival = check(Bitmap.firstOf(answers), shares)[3];
        vm.assertTrue(rival.finding.verdict != Checks.Verdict.Accepted && !rival.finding.strike);
        open(MODEL);
        vm.assertEq(current().sampled, 0xf);
    }

    function test_OneLiarCannotGetASecondSetOpened() public {
        start();
        train(TRAINERS);
        bytes[][] memory posted = postAll(0x3, sketches(ONE));
        judge(posted);
        postKeyShares(0x1);
        skip(365 days);

        vm.expectRevert(abi.encodeWithSelector(Checks.NotChecking.selector, run));
        vm.prank(roster.validators[2]);
        checks.post(run, 1, new bytes[](5));
        vm.expectRevert(abi.encodeWithSelector(Checks.NotChecking.selector, run));
        checks.judge(run, 1, posted);
        vm.expectRevert(
            abi.encodeWithSelector(Rounds.WrongPhase.selector, Rounds.Phase.Open, Rounds.Phase.Train)
        );
        asValidator(2).closeTraining(run, 1, "again");
        vm.expectRevert(abi.encodeWithSelector(Rounds.NotReady.selector, run));
        rounds.begin(run);
        asValidator(2).checkIn(run);
        assertAt(1, Rounds.Phase.Open);
    }

    function test_OneSilentValidatorCostsTwoGracesAndStopsNothing() public {
        start();
        uint40 started = time();
        for (uint32 round = 1; round <= 10; ++round) {
            train(TRAINERS);
            bytes[][] memory posted = postAll(0x3, sketches(ONE));
            if (round > 2) vm.warp(time() - 31);
            judge(posted);
            open(MODEL);
            vm.assertEq(rounds.modelOf(run, round), MODEL);
        }
        assertAt(10, Rounds.Phase.Ended);
        assertPresent(TRAINERS, 0x3);
        vm.assertEq(uint256(time()), started + 2 * 31);
    }

    function startOpening() private {
        start();
        train(TRAINERS);
        check(VALIDATORS, sketches(ONE));
    }
}
