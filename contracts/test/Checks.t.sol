// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Checks} from "../src/Checks.sol";
import {Federation} from "../src/Federation.sol";
import {Rounds} from "../src/Rounds.sol";
import {AlreadyAnswered, SharesDiffer, StillAwaited, WrongRound, WrongSize} from "../src/Types.sol";
import {Fixture} from "./support/Fixture.sol";
import {vm} from "./support/Vm.sol";

contract ChecksTest is Fixture {
    function test_AcceptsUpToOneAndAHalfTimesTheBound() public {
        bytes[][] memory shares = startChecking();
        (shares[0], shares[1]) = (sketch(0, 12 * ONE, 0), sketch(1, 12 * ONE + 1, 0));
        Judged[] memory judged = check(VALIDATORS, shares);
        assertFound(judged[0], Checks.Verdict.Accepted, false);
        assertFound(judged[1], Checks.Verdict.Oversized, true);
        vm.assertEq(uint256(judged[0].finding.norm), 12 * ONE);
    }

    function test_TheNormIsPerUnitOfWeight() public {
        roster.samples[1] = 25;
        bytes[][] memory shares = startChecking();
        shares[0] = shares[1] = sketch(0, 4 * ONE, 0);
        Judged[] memory judged = check(VALIDATORS, shares);
        assertFound(judged[0], Checks.Verdict.Accepted, false);
        assertFound(judged[1], Checks.Verdict.Oversized, true);
        vm.assertEq(uint256(judged[1].finding.norm), 16 * ONE);
    }

    function test_OneMissingRefusesAndTheThresholdStrikes() public {
        bytes[][] memory shares = startChecking();
        shares[0][2] = "";
        shares[1][0] = shares[1][2] = "";
        Judged[] memory judged = check(VALIDATORS, shares);
        assertFound(judged[0], Checks.Verdict.Missing, false);
        assertFound(judged[1], Checks.Verdict.Missing, true);
        assertAt(1, Rounds.Phase.Open);
    }

    function testFuzz_OneAlteredByteShowsAsInconsistent(uint8 validator, uint16 index, uint8 change) public {
        bytes[][] memory shares = startChecking();
        shares[2][validator % 3][index % 512] ^= bytes1(change % 255 + 1);
        assertFound(check(VALIDATORS, shares)[2], Checks.Verdict.Inconsistent, false);
    }

    function test_TooFewAcceptedEndTheRoundWithNoModel() public {
        bytes[][] memory shares = startChecking();
        shares[0] = shares[1] = shares[2] = sketch(0, 100 * ONE, 0);
        check(VALIDATORS, shares);
        assertAt(2, Rounds.Phase.Train);
        vm.assertEq(rounds.modelOf(run, 1), 0);
        vm.assertEq(uint256(current().bound), terms.firstBound);
    }

    function test_RefusesABadPost() public {
        start();
        vm.expectRevert(abi.encodeWithSelector(Checks.NotChecking.selector, run));
        checks.post(run, 1, new bytes[](5));
        train(TRAINERS);
        vm.expectRevert(abi.encodeWithSelector(WrongRound.selector, 2, 1));
        checks.post(run, 2, new bytes[](5));
        vm.expectRevert(
            abi.encodeWithSelector(Federation.NotOnRoster.selector, address(this), Federation.Role.Validator)
        );
        checks.post(run, 1, new bytes[](5));
        vm.expectRevert(abi.encodeWithSelector(WrongSize.selector, 4, 5));
        postAs(0, new bytes[](4));
        bytes[] memory own = new bytes[](5);
        own[3] = new bytes(520);
        vm.expectRevert(abi.encodeWithSelector(WrongSize.selector, 520, 512));
        postAs(0, own);
        postAs(0, new bytes[](5));
        vm.expectRevert(abi.encodeWithSelector(AlreadyAnswered.selector, roster.validators[0]));
        postAs(0, new bytes[](5));
    }

    function test_JudgmentWaitsForTheThresholdAndThenTheGrace() public {
        bytes[][] memory shares = startChecking();
        post(0, shares);
        skip(365 days);
        vm.expectRevert(abi.encodeWithSelector(StillAwaited.selector, 0x6, 0));
        checks.judge(run, 1, shares);
        post(2, shares);
        for (uint256 i = 0; i < shares.length; ++i) {
            bytes[] memory posted = new bytes[](2);
            (posted[0], posted[1]) = (shares[i][0], shares[i][2]);
            shares[i] = posted;
        }
        skip(30);
        vm.expectRevert(abi.encodeWithSelector(StillAwaited.selector, 0x2, time()));
        checks.judge(run, 1, shares);
        skip(1);
        checks.judge(run, 1, shares);
        assertAt(1, Rounds.Phase.Open);
    }

    function test_JudgesOnlyWhatWasPosted() public {
        bytes[][] memory posted = postAll(VALIDATORS, startChecking());
        vm.expectRevert(abi.encodeWithSelector(WrongSize.selector, 0, 5));
        checks.judge(run, 1, new bytes[][](0));
        vm.expectRevert(abi.encodeWithSelector(WrongSize.selector, 6, 5));
        checks.judge(run, 1, new bytes[][](6));
        posted[4][1] = "";
        vm.expectRevert(abi.encodeWithSelector(SharesDiffer.selector, 1));
        checks.judge(run, 1, posted);
        posted[4] = new bytes[](2);
        vm.expectRevert(abi.encodeWithSelector(WrongSize.selector, 2, 3));
        checks.judge(run, 1, posted);
    }

    function testFuzz_SlicesGiveTheSameVerdicts(uint8 cuts) public {
        bytes[][] memory shares = startChecking();
        shares[1] = sketch(1, 100 * ONE, 0);
        shares[3][0] = "";
        bytes[][] memory posted = postAll(VALIDATORS, shares);
        Judged[] memory judged;
        uint256 first = 0;
        for (uint256 end = 1; end <= 5; ++end) {
            if (end < 5 && (cuts >> end) & 1 == 0) continue;
            assertAt(1, Rounds.Phase.Check);
            judged = judge(slice(posted, first, end));
            first = end;
        }
        assertFound(judged[0], Checks.Verdict.Accepted, false);
        assertFound(judged[1], Checks.Verdict.Oversized, true);
        assertFound(judged[3], Checks.Verdict.Missing, false);
        assertAt(1, Rounds.Phase.Open);
    }

    function test_ALateCheckCannotChangeAStartedJudgment() public {
        bytes[][] memory posted = postAll(0x3, startChecking());
        judge(slice(posted, 0, 1));
        vm.expectRevert(abi.encodeWithSelector(Checks.JudgmentStarted.selector));
        postAs(2, new bytes[](5));
    }

    function startChecking() private returns (bytes[][] memory) {
        start();
        train(TRAINERS);
        return sketches(ONE);
    }

    function postAs(uint256 validator, bytes[] memory own) private {
        vm.prank(roster.validators[validator]);
        checks.post(run, 1, own);
    }

    function slice(bytes[][] memory all, uint256 first, uint256 end)
        private
        pure
        returns (bytes[][] memory part)
    {
        part = new bytes[][](end - first);
        for (uint256 i = first; i < end; ++i) {
            part[i - first] = all[i];
        }
    }
}
