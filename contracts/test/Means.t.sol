// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Explanations} from "../src/Explanations.sol";
import {JobFixture} from "./support/JobFixture.sol";
import {vm} from "./support/Vm.sol";

/// @notice The arithmetic of explanation jobs, which is the same masked and open.
abstract contract MeansTest is JobFixture {
    function test_WeighsInstancesBySamples() public {
        roster.samples = [100, 200, 700, 1, 1];
        startWithAModel();
        request(instance(-500));
        contribute(0, [int256(1000), -1500, 0]);
        contribute(1, [int256(-1000), 490, 10]);
        contribute(2, [int256(0), 0, -500]);
        skip(601);
        assertMean(finish(), [int256(-100), -52, -348]);
    }

    function test_TinyMeansRoundToNearestAndHalvesAwayFromZero() public {
        (roster.samples[0], terms.weightedExplanations) = (9999, false);
        startWithAModel();
        request(instance(0));
        contribute(0, [int256(2), -2, -1]);
        contributeAll(0xe, [int256(0), 0, 0]);
        skip(601);
        assertMean(finish(), [int256(1), -1, 0]);
    }

    function testFuzz_ImportanceIsWithinHalfAStep(uint24[5] memory samples, uint32[5] memory values) public {
        (int256 sum, int256 weight) = (0, 0);
        for (uint256 i = 0; i < 5; ++i) {
            roster.samples[i] = uint32(samples[i]) + 1;
        }
        startWithAModel();
        request(importance());
        for (uint256 i = 0; i < 5; ++i) {
            int256 value = int256(uint256(values[i] / 2));
            contribute(i, [value, 0, 2 ** 31 - 1]);
            sum += value * int32(roster.samples[i]);
            weight += int32(roster.samples[i]);
        }
        int32[] memory mean = finish();
        int256 excess = 2 * (mean[0] * weight - sum);
        vm.assertTrue(-weight < excess && excess <= weight && mean[1] == 0 && mean[2] == 2 ** 31 - 1);
    }

    function test_AVectorAddsUpToItsOutputWithinTheTolerance() public {
        startWithAModel();
        request(instance(-(2 ** 20)));
        contribute(0, [int256(-(2 ** 20)), 8192, 0]);
        contribute(1, [int256(-(2 ** 20)), 0, -8192]);
        vm.expectRevert(abi.encodeWithSelector(Explanations.NotAdditive.selector, 0));
        contribute(2, [int256(-(2 ** 20)), 8193, 0]);
    }
}

contract OpenMeansTest is MeansTest {
    function setUp() public override {
        super.setUp();
        terms.maskedExplanations = false;
    }

    function test_RefusesAValueOutOfRange() public {
        startWithAModel();
        request(instance(0));
        vm.expectRevert(abi.encodeWithSelector(Explanations.ValueOutOfRange.selector, 1));
        contribute(0, [int256(1), -(2 ** 31), 2 ** 31 - 1]);
    }
}

contract MaskedMeansTest is MeansTest {
    function test_AMeanOutOfRangeFailsTheJob() public {
        startWithAModel();
        request(instance(0));
        expectOutOfRange([int256(2 ** 31), -(2 ** 31), 0]);
    }

    function test_ANegativeImportanceFailsTheJob() public {
        startWithAModel();
        request(importance());
        expectOutOfRange([int256(5), -1, 0]);
    }

    function expectOutOfRange(int256[3] memory values) private {
        contributeAll(TRAINERS, values);
        explanations.close(run, job);
        bytes[] memory posted = unmask(VALIDATORS, maskShares());
        expectFailure(Explanations.Failure.MeanOutOfRange, 0);
        explanations.settle(run, job, posted);
    }
}
