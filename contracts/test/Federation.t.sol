// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {Federation} from "../src/Federation.sol";
import {Checks} from "../src/Checks.sol";
import {Rounds} from "../src/Rounds.sol";
import {MAX_BOUND, PayloadNotPosted, RATE_ONE, Terms, Unauthorized} from "../src/Types.sol";
import {Fixture} from "./support/Fixture.sol";
import {vm} from "./support/Vm.sol";

contract FederationTest is Fixture {
    uint256 constant KEY = 999;

    function test_AdmitsAndFundsTheSignerOfACard() public {
        add(vm.addr(KEY), "clinic", "box", card(KEY, "clinic", "box"));
        vm.assertEq(federation.accountOf("clinic"), vm.addr(KEY));
        vm.assertEq(vm.addr(KEY).balance, 1 ether);
    }

    function test_AdminCannotAlterACard() public {
        bytes memory signature = card(KEY, "clinic", "box");
        vm.expectRevert(abi.encodeWithSelector(Federation.BadCard.selector));
        add(vm.addr(KEY), "clinic", "the admin's box", signature);
        vm.expectRevert(abi.encodeWithSelector(Federation.BadCard.selector));
        add(vm.addr(KEY), "other", "box", signature);
        vm.expectRevert(abi.encodeWithSelector(Federation.BadCard.selector));
        add(OUTSIDER, "clinic", "box", signature);
    }

    function test_KeysAndNamesAreUnique() public {
        add(vm.addr(KEY), "clinic", "box", card(KEY, "clinic", "box"));
        vm.expectRevert(abi.encodeWithSelector(Federation.AlreadyMember.selector, vm.addr(KEY)));
        add(vm.addr(KEY), "other", "box", card(KEY, "other", "box"));
        vm.expectRevert(abi.encodeWithSelector(Federation.AlreadyMember.selector, vm.addr(KEY)));
        add(vm.addr(KEY + 1), "clinic", "box", card(KEY + 1, "clinic", "box"));
    }

    function test_NameHasOneTo64Bytes() public {
        vm.expectRevert(abi.encodeWithSelector(Federation.BadName.selector));
        add(vm.addr(KEY), "", "box", "");
        vm.expectRevert(abi.encodeWithSelector(Federation.BadName.selector));
        add(vm.addr(KEY), string(new bytes(65)), "box", "");
        add(vm.addr(KEY), string(new bytes(64)), "box", card(KEY, string(new bytes(64)), "box"));
    }

    function test_AMemberWhoLeavesKeepsItsSeatAndGetsNoOther() public {
        start();
        vm.expectRevert(abi.encodeWithSelector(Ownable.OwnableUnauthorizedAccount.selector, address(this)));
        federation.removeMember(roster.trainers[0]);
        vm.prank(roster.trainers[0]);
        federation.removeMember(roster.trainers[0]);
        play();
        vm.expectRevert(abi.encodeWithSelector(Federation.NotAMember.selector, roster.trainers[0]));
        propose(0);
    }

    function test_AdminIsHandedOnInTwoSteps() public {
        start();
        vm.prank(ADMIN);
        federation.transferOwnership(OUTSIDER);
        vm.expectRevert(abi.encodeWithSelector(Unauthorized.selector, OUTSIDER));
        vm.prank(OUTSIDER);
        rounds.stop(run);
        vm.expectRevert(abi.encodeWithSelector(Ownable.OwnableUnauthorizedAccount.selector, address(this)));
        federation.acceptOwnership();

        vm.prank(OUTSIDER);
        federation.acceptOwnership();
        vm.expectRevert(abi.encodeWithSelector(Unauthorized.selector, ADMIN));
        asAdmin().stop(run);
        vm.expectRevert(abi.encodeWithSelector(Ownable.OwnableUnauthorizedAccount.selector, ADMIN));
        propose(0);
        vm.prank(OUTSIDER);
        rounds.stop(1);
    }

    function test_AdminCannotRenounce() public {
        vm.expectRevert(abi.encodeWithSelector(Ownable.OwnableUnauthorizedAccount.selector, ADMIN));
        vm.prank(ADMIN);
        federation.renounceOwnership();
    }

    function test_OnlyTheContractsCallEachOther() public {
        start();
        bytes memory refusal = abi.encodeWithSelector(Unauthorized.selector, ADMIN);
        Checks.Result memory result;
        vm.expectRevert(refusal);
        asAdmin().schedule(run, 0, settings);
        vm.expectRevert(refusal);
        asAdmin().concludeCheck(run, 1, result);
        vm.expectRevert(abi.encodeWithSelector(Unauthorized.selector, address(this)));
        checks.begin(run, 1, 1, 1, 1);
        vm.expectRevert(abi.encodeWithSelector(Unauthorized.selector, address(this)));
        rewards.fund(run, ADMIN, 1);
        vm.expectRevert(abi.encodeWithSelector(Unauthorized.selector, address(this)));
        rewards.credit(run, 1, 1, 1, 0);
        vm.expectRevert(abi.encodeWithSelector(Unauthorized.selector, address(this)));
        rewards.refund(run);
    }

    function testFuzz_ThresholdIsAMajority(uint8 threshold, uint8 validators) public {
        (terms.threshold, validators) = (threshold % 8, validators % 7);
        seat(3, validators);
        if (2 * terms.threshold <= validators || terms.threshold > validators) {
            vm.expectRevert(
                abi.encodeWithSelector(Federation.BadThreshold.selector, terms.threshold, validators)
            );
        }
        propose(0);
    }

    function test_RefusesABadRoster() public {
        roster.samples[1] = 0;
        vm.expectRevert(abi.encodeWithSelector(Federation.BadSampleCount.selector, 0));
        propose(0);
        roster.samples[1] = 2 ** 24 + 1;
        vm.expectRevert(abi.encodeWithSelector(Federation.BadSampleCount.selector, 2 ** 24 + 1));
        propose(0);
        roster.samples[1] = 2 ** 24;
        roster.validators[2] = roster.validators[0];
        vm.expectRevert(abi.encodeWithSelector(Federation.ListedTwice.selector, roster.validators[0]));
        propose(0);
        roster.samples.pop();
        vm.expectRevert(abi.encodeWithSelector(Federation.BadRosterSize.selector));
        propose(0);
        seat(129, 3);
        vm.expectRevert(abi.encodeWithSelector(Federation.BadRosterSize.selector));
        propose(0);
        seat(3, 16);
        vm.expectRevert(abi.encodeWithSelector(Federation.BadRosterSize.selector));
        propose(0);
    }

    function test_RefusesASumOfTooFew() public {
        terms.sampleSize = 2;
        vm.expectRevert(abi.encodeWithSelector(Federation.BadSampleSize.selector, 2, 3, 5));
        propose(0);
        terms.sampleSize = 6;
        vm.expectRevert(abi.encodeWithSelector(Federation.BadSampleSize.selector, 6, 3, 5));
        propose(0);
        (terms.sampleSize, terms.minContributors) = (5, 1);
        vm.expectRevert(abi.encodeWithSelector(Federation.BadSampleSize.selector, 5, 1, 5));
        propose(0);
    }

    function test_RefusesTermsOutOfRange() public {
        Terms[11] memory bad;
        for (uint256 i = 0; i < bad.length; ++i) {
            bad[i] = terms;
        }
        bad[0].requiredTrainers = 0x20;
        (bad[1].requiredTrainers, bad[1].sampleSize) = (0xf, 3);
        bad[2].boundFloor = 0;
        bad[3].boundFloor = terms.firstBound + 1;
        bad[4].firstBound = uint64(MAX_BOUND + 1);
        bad[5].statisticsSize = 1;
        bad[6].learningRateDecay = 0;
        bad[7].learningRateDecay = uint64(RATE_ONE + 1);
        bad[8].validatorShare = uint64(RATE_ONE + 1);
        bad[9].strikeLimit = 0;
        bad[10].updateSize = 0;
        for (uint256 i = 0; i < bad.length; ++i) {
            terms = bad[i];
            vm.expectRevert(abi.encodeWithSelector(Federation.BadTerms.selector));
            propose(0);
        }
    }

    function test_RefusesARunWithNoModelOrNoRounds() public {
        settings.rounds = 0;
        vm.expectRevert(abi.encodeWithSelector(Rounds.BadSettings.selector));
        propose(0);
        terms.initialModel = "unposted";
        vm.expectRevert(abi.encodeWithSelector(PayloadNotPosted.selector, terms.initialModel, 5));
        propose(0);
    }

    function add(address account, string memory name, bytes32 boxKey, bytes memory signature) private {
        vm.prank(ADMIN);
        federation.addMember{value: 1 ether}(account, name, boxKey, signature);
    }
}
