// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Explanations} from "../src/Explanations.sol";
import {Bitmap} from "../src/libraries/Bitmap.sol";
import {Rounds} from "../src/Rounds.sol";
import {JobFixture} from "./support/JobFixture.sol";
import {vm} from "./support/Vm.sol";

/// @notice Holds the contracts to judgment.py, through the vectors of tests/support/contract_vectors.py.
contract VectorsTest is JobFixture {
    using Bitmap for uint256;

    struct UpdateVector {
        uint256 verdict;
        bool strike;
        int256 score;
        uint256 norm;
        int256 reputation;
        uint256 reward;
        bytes[] shares;
    }

    struct RoundVector {
        uint256 checkers;
        uint256 checkerReward;
        uint256 nextBound;
    }

    struct RunVector {
        uint32[] samples;
        uint256 validators;
        uint8 threshold;
        bool directed;
        uint64 decay;
        uint256 pool;
    }

    struct DrawVector {
        uint256 present;
        uint256 size;
        bytes32 seed;
        uint256 drawn;
    }

    struct JobVector {
        uint32[] samples;
        bool weighted;
        uint64[][] posted;
        bytes[] shares;
        int32[] mean;
    }

    string constant RUN =
        "RunVector(uint32[] samples,uint256 validators,uint8 threshold,bool directed,uint64 decay,uint256 pool)";
    string constant ROUND = "RoundVector(uint256 checkers,uint256 checkerReward,uint256 nextBound)";
    string constant UPDATE_VECTOR = "UpdateVector(uint256 verdict,bool strike,int256 score,uint256 norm,int256 reputation,uint256 reward,"
        "bytes[] shares)";
    string constant DRAW = "DrawVector(uint256 present,uint256 size,bytes32 seed,uint256 drawn)";
    string constant JOB =
        "JobVector(uint32[] samples,bool weighted,uint64[][] posted,bytes[] shares,int32[] mean)";

    function test_VerdictsReputationsBoundsAndRewards() public {
        RunVector[] memory runs = abi.decode(read(".runs", RUN), (RunVector[]));
        vm.assertTrue(runs.length > 0);
        for (uint256 i = 0; i < runs.length; ++i) {
            seat(runs[i].samples.length, runs[i].validators);
            roster.samples = runs[i].samples;
            (terms.threshold, terms.directed) = (runs[i].threshold, runs[i].directed);
            (terms.learningRateDecay, terms.strikeLimit) = (runs[i].decay, 9);
            start(runs[i].pool);
            replayRounds(string.concat(".runs[", vm.toString(i), "].rounds"));
        }
    }

    function test_Draws() public view {
        DrawVector[] memory draws = abi.decode(read(".draws", DRAW), (DrawVector[]));
        vm.assertTrue(draws.length > 0);
        for (uint256 i = 0; i < draws.length; ++i) {
            vm.assertEq(draws[i].present.draw(draws[i].size, draws[i].seed), draws[i].drawn);
        }
    }

    function test_Means() public {
        JobVector[] memory jobs = abi.decode(read(".jobs", JOB), (JobVector[]));
        vm.assertTrue(jobs.length > 0);
        for (uint256 i = 0; i < jobs.length; ++i) {
            seat(jobs[i].samples.length, 3);
            (roster.samples, terms.weightedExplanations) = (jobs[i].samples, jobs[i].weighted);
            startWithAModel();
            Explanations.Request memory wanted = instance(0);
            wanted.width = uint16(jobs[i].mean.length);
            request(wanted);
            for (uint256 trainer = 0; trainer < jobs[i].posted.length; ++trainer) {
                vm.prank(roster.trainers[trainer]);
                explanations.post(run, job, jobs[i].posted[trainer], UPDATE);
            }
            vm.recordLogs();
            explanations.close(run, job);
            explanations.settle(run, job, unmask(VALIDATORS, jobs[i].shares));
            vm.assertEq(abi.encode(finishedMean(vm.getRecordedLogs())), abi.encode(jobs[i].mean));
        }
    }

    function replayRounds(string memory key) private {
        RoundVector[] memory script = abi.decode(read(key, ROUND), (RoundVector[]));
        vm.assertTrue(script.length > 0);
        for (uint256 i = 0; i < script.length; ++i) {
            string memory updates = string.concat(key, "[", vm.toString(i), "].updates");
            replay(script[i], abi.decode(read(updates, UPDATE_VECTOR), (UpdateVector[])));
        }
    }

    function replay(RoundVector memory round, UpdateVector[] memory updates) private {
        train(current().sampled);
        uint256[] memory checkers = round.checkers.list();
        bytes[][] memory shares = new bytes[][](updates.length);
        for (uint256 i = 0; i < shares.length; ++i) {
            shares[i] = new bytes[](roster.validators.length);
            for (uint256 j = 0; j < checkers.length; ++j) {
                shares[i][checkers[j]] = updates[i].shares[j];
            }
        }
        Judged[] memory judged = check(round.checkers, shares);
        for (uint256 i = 0; i < shares.length; ++i) {
            UpdateVector memory update = updates[i];
            vm.assertEq(
                abi.encode(judged[i]),
                abi.encode(update.verdict, update.strike, update.score, update.norm, update.reputation)
            );
            vm.assertEq(withdraw(roster.trainers[i]), update.reward);
        }
        for (uint256 j = 0; j < checkers.length; ++j) {
            vm.assertEq(withdraw(roster.validators[checkers[j]]), round.checkerReward);
        }
        if (current().phase == Rounds.Phase.Open) open(MODEL);
        vm.assertEq(current().bound, round.nextBound);
    }

    function withdraw(address account) private returns (uint256 amount) {
        amount = rewards.owed(account);
        if (amount == 0) return 0;
        vm.prank(account);
        rewards.claim(payable(account));
    }

    function read(string memory key, string memory description) private view returns (bytes memory) {
        return vm.parseJsonTypeArray(vm.readFile("test/vectors.json"), key, description);
    }
}
