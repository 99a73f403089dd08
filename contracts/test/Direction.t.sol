// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Checks} from "../src/Checks.sol";
import {Fixture} from "./support/Fixture.sol";
import {vm} from "./support/Vm.sol";

contract DirectionTest is Fixture {
    function setUp() public override {
        super.setUp();
        (terms.directed, terms.strikeLimit) = (true, 1);
        start(10 ether);
    }

    function test_LeavesOutASignFlipAndAFreeRiderWithNoStrikeAndNoPay() public {
        Judged[] memory judged = score([int8(40), 40, 40, -40, 1]);
        assertFound(judged[2], Checks.Verdict.Accepted, false);
        assertFound(judged[3], Checks.Verdict.Misdirected, false);
        assertFound(judged[4], Checks.Verdict.Misdirected, false);
        vm.assertEq(judged[3].reputation, -400_000);
        vm.assertEq(current().sampled, TRAINERS);
        vm.assertEq(rewards.owed(roster.trainers[3]), 0);
    }

    function test_KeepsAWeakButHonestTrainer() public {
        assertFound(score([int8(40), 40, 40, 40, 3])[4], Checks.Verdict.Accepted, false);
    }

    function test_AWeakSignalLeavesNobodyOut() public {
        assertFound(score([int8(4), 4, 4, 4, -40])[4], Checks.Verdict.Accepted, false);
    }

    function test_RoundsWithoutSignalDoNotWashOutEarlyOnes() public {
        score([int8(40), 40, 40, 40, -40]);
        for (uint256 i = 0; i < 3; ++i) {
            Judged[] memory judged = score([int8(-1), -1, -1, -1, 90]);
            assertFound(judged[0], Checks.Verdict.Accepted, false);
            assertFound(judged[4], Checks.Verdict.Misdirected, false);
        }
    }

    function test_ATrainerLeftOutIsStillScoredAndRecovers() public {
        score([int8(20), 20, 20, 20, -20]);
        Judged[] memory judged = score([int8(60), 60, 60, 60, 60]);
        assertFound(judged[4], Checks.Verdict.Accepted, false);
        vm.assertEq(judged[4].reputation, 400_000);
    }

    function score(int8[5] memory percents) private returns (Judged[] memory judged) {
        train(TRAINERS);
        bytes[][] memory shares = new bytes[][](5);
        for (uint256 i = 0; i < 5; ++i) {
            shares[i] = sketch(i, ONE, percents[i]);
        }
        judged = check(VALIDATORS, shares);
        open(MODEL);
    }
}
