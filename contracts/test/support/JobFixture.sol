// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Explanations} from "../../src/Explanations.sol";
import {Bitmap} from "../../src/libraries/Bitmap.sol";
import {Dealer} from "./Dealer.sol";
import {Fixture} from "./Fixture.sol";
import {named, Vm, vm} from "./Vm.sol";

/// @notice The steps of an explanation job with one vector of three values, on round 1's model.
abstract contract JobFixture is Fixture {
    using Bitmap for uint256;

    uint256 internal constant FIELD = 2 ** 64 - 59;
    uint32 internal job;
    int256[3] private _maskSum;

    function startWithAModel() internal {
        start();
        play();
    }

    function importance() internal pure returns (Explanations.Request memory wanted) {
        (wanted.round, wanted.vectors, wanted.width, wanted.maskSize) = (1, 1, 3, 6);
    }

    function instance(int32 output) internal pure returns (Explanations.Request memory wanted) {
        wanted = importance();
        (wanted.instances, wanted.outputs) = ("rows", new int32[](1));
        wanted.outputs[0] = output;
    }

    function request(Explanations.Request memory wanted) internal {
        delete _maskSum;
        vm.prank(ADMIN);
        job = explanations.request(run, wanted);
    }

    function contribute(uint256 trainer, int256[3] memory values) internal {
        int256 mask = terms.maskedExplanations
            ? int256(uint256(keccak256(abi.encode(job, trainer))) >> 192)
            : int256(0);
        int256[3] memory masks = [mask, 5 * mask, -6 * mask];
        uint64[] memory posted = new uint64[](3);
        for (uint256 i = 0; i < 3; ++i) {
            posted[i] = uint64(Dealer.toField(values[i] + masks[i], FIELD));
            _maskSum[i] += masks[i]
            * int256(uint256(terms.weightedExplanations ? roster.samples[trainer] : 1));
        }
        vm.prank(roster.trainers[trainer]);
        explanations.post(run, job, posted, UPDATE);
    }

    function contributeAll(uint256 trainers, int256[3] memory values) internal {
        for (uint256 i = 0; trainers >> i != 0; ++i) {
            if (trainers.has(i)) contribute(i, values);
        }
    }

    function maskShares() internal view returns (bytes[] memory) {
        int256[] memory sums = new int256[](3);
        (sums[0], sums[1], sums[2]) = (_maskSum[0], _maskSum[1], _maskSum[2]);
        return Dealer.deal(sums, 3, 2, FIELD);
    }

    /// @return posted The shares that `settle` wants.
    function unmask(uint256 validators, bytes[] memory shares) internal returns (bytes[] memory posted) {
        uint256[] memory holders = validators.list();
        posted = new bytes[](holders.length);
        for (uint256 i = 0; i < holders.length; ++i) {
            posted[i] = shares[holders[i]];
            vm.prank(roster.validators[holders[i]]);
            explanations.postMaskShare(run, job, posted[i]);
        }
    }

    function finish() internal returns (int32[] memory mean) {
        vm.recordLogs();
        explanations.close(run, job);
        if (terms.maskedExplanations) explanations.settle(run, job, unmask(VALIDATORS, maskShares()));
        return finishedMean(vm.getRecordedLogs());
    }

    function finishedMean(Vm.Log[] memory logs) internal pure returns (int32[] memory mean) {
        bytes[] memory finished = named(logs, Explanations.JobFinished.selector);
        vm.assertEq(finished.length, 1);
        (,, mean) = abi.decode(finished[0], (uint32, uint32, int32[]));
    }

    function expectFailure(Explanations.Failure failure, uint256 members) internal {
        vm.expectEmit();
        emit Explanations.JobFailed(run, job, failure, members);
    }

    function assertMean(int32[] memory mean, int256[3] memory expected) internal pure {
        vm.assertEq(abi.encodePacked(mean), abi.encodePacked(expected));
    }
}
