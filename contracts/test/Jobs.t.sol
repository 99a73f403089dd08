// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Explanations} from "../src/Explanations.sol";
import {Federation} from "../src/Federation.sol";
import {Rounds} from "../src/Rounds.sol";
import {
    AlreadyAnswered,
    DeadlinePassed,
    PayloadNotPosted,
    SharesDiffer,
    StillAwaited,
    WrongSize
} from "../src/Types.sol";
import {JobFixture} from "./support/JobFixture.sol";
import {vm} from "./support/Vm.sol";

contract JobsTest is JobFixture {
    int256[3] values = [int256(1), 2, 3];

    function test_RefusesABadRequest() public {
        startWithAModel();
        Explanations.Request memory wanted = instance(0);
        vm.expectRevert(
            abi.encodeWithSelector(Federation.NotOnRoster.selector, address(this), Federation.Role.Trainer)
        );
        explanations.request(run, wanted);
        wanted.vectors = 2;
        vm.expectRevert(abi.encodeWithSelector(WrongSize.selector, 1, 2));
        request(wanted);
        wanted.width = 1025;
        vm.expectRevert(abi.encodeWithSelector(Explanations.BadJobSize.selector, 2050, 2048));
        request(wanted);
        wanted.width = 0;
        vm.expectRevert(abi.encodeWithSelector(Explanations.BadJobSize.selector, 0, 2048));
        request(wanted);
        wanted.round = 2;
        vm.expectRevert(abi.encodeWithSelector(Explanations.NothingToExplain.selector, run, 2));
        request(wanted);
    }

    function test_TheBudgetCoversAllOfARunsJobs() public {
        startWithAModel();
        Explanations.Request memory wanted = importance();
        wanted.vectors = 99;
        request(wanted);
        wanted.vectors = 2;
        vm.expectRevert(abi.encodeWithSelector(Explanations.OverBudget.selector, 2, 1));
        request(wanted);
        vm.prank(roster.trainers[0]);
        explanations.request(run, importance());
    }

    function test_RefusesABadPostAndEndsOnTheRest() public {
        startWithAModel();
        request(importance());
        vm.expectRevert(abi.encodeWithSelector(WrongSize.selector, 2, 3));
        vm.prank(roster.trainers[4]);
        explanations.post(run, job, new uint64[](2), UPDATE);
        vm.expectRevert(abi.encodeWithSelector(PayloadNotPosted.selector, MODEL, 6));
        vm.prank(roster.trainers[4]);
        explanations.post(run, job, new uint64[](3), MODEL);
        skip(600);
        contributeAll(0x7, values);
        vm.expectRevert(abi.encodeWithSelector(StillAwaited.selector, 0x18, time()));
        explanations.close(run, job);
        skip(1);
        assertMean(finish(), values);
        vm.assertEq(explanations.contributorsOf(run, 1), 0x7);
    }

    function test_RefusesASecondOrLatePost() public {
        startWithAModel();
        request(importance());
        contribute(0, values);
        vm.expectRevert(abi.encodeWithSelector(AlreadyAnswered.selector, roster.trainers[0]));
        contribute(0, values);
        skip(601);
        vm.expectRevert(abi.encodeWithSelector(DeadlinePassed.selector, time(), time() - 1));
        contribute(1, values);
    }

    function test_TooFewSitesOrRowsOpenNothingAndFixNothing() public {
        terms.minPooledRows = 301;
        startWithAModel();
        collect(0x3);
        expectFailure(Explanations.Failure.TooFewContributors, 0x1c);
        explanations.close(run, job);
        collect(0x7);
        expectFailure(Explanations.Failure.TooFewRows, 0x18);
        explanations.close(run, job);
        vm.expectRevert(
            abi.encodeWithSelector(
                Explanations.WrongStage.selector, Explanations.Stage.Failed, Explanations.Stage.Unmask
            )
        );
        unmask(0x1, maskShares());
        collect(0x1e);
        assertMean(finish(), values);
    }

    function test_TheFirstJobFixesAModelsContributors() public {
        startWithAModel();
        collect(0xf);
        finish();
        collect(0x7);
        expectFailure(Explanations.Failure.ContributorsDiffer, 0x8);
        explanations.close(run, job);

        request(instance(6));
        contributeAll(0xf, values);
        assertMean(finish(), values);
        request(importance());
        vm.expectRevert(abi.encodeWithSelector(Explanations.NotAContributor.selector, roster.trainers[4]));
        contribute(4, values);
    }

    function test_JobsThatOverlapCannotOpenDifferentSets() public {
        startWithAModel();
        collect(TRAINERS);
        collect(0xf);
        finish();
        job = 1;
        expectFailure(Explanations.Failure.ContributorsDiffer, 0x10);
        explanations.close(run, job);
    }

    function test_OneSilentValidatorCostsTheGrace() public {
        bytes[] memory posted = unmask(0x5, startUnmasking());
        skip(30);
        vm.expectRevert(abi.encodeWithSelector(StillAwaited.selector, 0x2, time()));
        explanations.settle(run, job, posted);
        skip(1);
        vm.recordLogs();
        explanations.settle(run, job, posted);
        assertMean(finishedMean(vm.getRecordedLogs()), values);
    }

    function test_TooFewMaskSharesFailAtTheDeadline() public {
        bytes[] memory posted = unmask(0x2, startUnmasking());
        skip(601);
        expectFailure(Explanations.Failure.TooFewMaskShares, 0x5);
        explanations.settle(run, job, posted);
    }

    function test_AnAlteredMaskShareFailsTheJob() public {
        bytes[] memory shares = startUnmasking();
        shares[1][7] ^= 0x01;
        unmask(VALIDATORS, shares);
        vm.expectRevert(abi.encodeWithSelector(SharesDiffer.selector, 1));
        explanations.settle(run, job, maskShares());
        expectFailure(Explanations.Failure.InconsistentMaskShares, 0);
        explanations.settle(run, job, shares);
    }

    function test_RefusesABadMaskShare() public {
        bytes[] memory shares = startUnmasking();
        unmask(0x1, shares);
        vm.expectRevert(abi.encodeWithSelector(AlreadyAnswered.selector, roster.validators[0]));
        unmask(0x1, shares);
        vm.expectRevert(abi.encodeWithSelector(WrongSize.selector, 0, 24));
        unmask(0x2, new bytes[](3));
    }

    function test_JobsNeitherHoldUpRoundsNorEndWithThem() public {
        settings.rounds = 2;
        startWithAModel();
        request(importance());
        play();
        assertAt(2, Rounds.Phase.Ended);
        contributeAll(TRAINERS, values);
        assertMean(finish(), values);
    }

    function collect(uint256 trainers) private {
        request(importance());
        contributeAll(trainers, values);
        skip(601);
    }

    function startUnmasking() private returns (bytes[] memory) {
        startWithAModel();
        collect(TRAINERS);
        explanations.close(run, job);
        return maskShares();
    }
}
