// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {Checks} from "../../src/Checks.sol";
import {Explanations} from "../../src/Explanations.sol";
import {Federation} from "../../src/Federation.sol";
import {Bitmap} from "../../src/libraries/Bitmap.sol";
import {Sketch} from "../../src/libraries/Sketch.sol";
import {Payloads} from "../../src/Payloads.sol";
import {Rewards} from "../../src/Rewards.sol";
import {Rounds} from "../../src/Rounds.sol";
import {NORM_ONE, RATE_ONE, Roster, Settings, Terms} from "../../src/Types.sol";
import {Dealer} from "./Dealer.sol";
import {named, Vm, vm} from "./Vm.sol";

/// @notice A federation of five trainers and three validators, and the steps of its rounds. A test edits
/// `terms`, `roster` and `settings`, and then calls `start`. Sets of members are bitmaps.
abstract contract Fixture {
    using Bitmap for uint256;

    struct Judged {
        Checks.Finding finding;
        int256 reputation;
    }

    address internal constant ADMIN = address(0xAD);
    address internal constant OUTSIDER = address(0x0DD);
    uint256 internal constant TRAINERS = 0x1f;
    uint256 internal constant VALIDATORS = 0x7;
    uint64 internal constant ONE = uint64(NORM_ONE);
    // Not constants, whose every use would call the precompile and so use up a prank.
    bytes32 internal immutable UPDATE = sha256(abi.encodePacked(bytes32(0), "update"));
    bytes32 internal immutable MODEL = sha256(abi.encodePacked(bytes32(0), "model"));

    Federation internal federation;
    Payloads internal payloads;
    Rounds internal rounds;
    Checks internal checks;
    Rewards internal rewards;
    Explanations internal explanations;

    Terms internal terms;
    Roster internal roster;
    Settings internal settings;
    uint32 internal run;
    uint256 private _members;

    function setUp() public virtual {
        vm.warp(1e9);
        vm.deal(ADMIN, type(uint128).max);
        _deploy();
        publish("update");
        publish("model");
        seat(5, 3);
        (terms.initialModel, terms.modelSize, terms.updateSize) = (MODEL, 5, 6);
        (terms.firstBound, terms.boundFloor) = (8 * ONE, ONE / 1024);
        (terms.learningRateDecay, terms.validatorShare) = (uint64(RATE_ONE), uint64(RATE_ONE / 10));
        (terms.threshold, terms.minContributors) = (2, 3);
        (terms.strikeLimit, terms.suspensionRounds) = (2, 2);
        (terms.maskedExplanations, terms.weightedExplanations) = (true, true);
        (terms.minPooledRows, terms.explanationBudget) = (1, 100);
        settings = Settings({rounds: 10, epochs: 1, learningRate: 1e10, trainSeconds: 600, graceSeconds: 30});
    }

    // Setting up

    function seat(uint256 trainers, uint256 validators) internal {
        delete roster;
        for (uint256 i = 0; i < trainers; ++i) {
            roster.trainers.push(admit());
            roster.samples.push(100);
        }
        for (uint256 i = 0; i < validators; ++i) {
            roster.validators.push(admit());
        }
        terms.sampleSize = uint8(trainers);
    }

    function admit() internal returns (address account) {
        uint256 key = ++_members;
        string memory name = string(abi.encodePacked("site", uint16(key)));
        account = vm.addr(key);
        bytes memory signature = card(key, name, "box");
        vm.prank(ADMIN);
        federation.addMember(account, name, "box", signature);
    }

    function card(uint256 key, string memory name, bytes32 boxKey) internal view returns (bytes memory) {
        bytes32 hash = keccak256(abi.encode("fedseal card", block.chainid, federation, name, boxKey));
        (uint8 v, bytes32 r, bytes32 s) =
            vm.sign(key, keccak256(abi.encodePacked("\x19Ethereum Signed Message:\n32", hash)));
        return abi.encodePacked(r, s, v);
    }

    function publish(bytes memory data) internal {
        vm.prank(OUTSIDER, OUTSIDER);
        payloads.append(0, data);
    }

    function propose(uint256 pool) internal {
        vm.prank(ADMIN);
        run = federation.proposeRun{value: pool}(terms, roster, settings);
    }

    function start() internal {
        start(0);
    }

    function start(uint256 pool) internal {
        propose(pool);
        checkIn(Bitmap.firstOf(roster.trainers.length), Bitmap.firstOf(roster.validators.length));
    }

    function checkIn(uint256 trainers, uint256 validators) internal {
        for (uint256 i = 0; (trainers | validators) >> i != 0; ++i) {
            if (trainers.has(i)) asTrainer(i).checkIn(run);
            if (validators.has(i)) asValidator(i).checkIn(run);
        }
    }

    // The steps of a round

    /// @dev These trainers submit. If others were sampled, the deadline passes.
    function train(uint256 trainers) internal {
        Rounds.Round memory round = current();
        for (uint256 i = 0; trainers >> i != 0; ++i) {
            if (trainers.has(i)) asTrainer(i).submit(run, round.number, UPDATE, round.size);
        }
        if (trainers | round.answered != round.sampled) skip(settings.trainSeconds + 1);
        asValidator(0).closeTraining(run, round.number, "nonce");
    }

    /// @return shares For each submitted update, every validator's share of a sketch with this norm.
    function sketches(uint256 norm) internal view returns (bytes[][] memory shares) {
        uint256[] memory trainers = current().submitted.list();
        shares = new bytes[][](trainers.length);
        for (uint256 i = 0; i < trainers.length; ++i) {
            shares[i] = sketch(trainers[i], norm, 0);
        }
    }

    /// @dev Two rows of r and -r read as a norm of 16 r, and a probe of 256 sqrt(2) r as a cosine of one.
    function sketch(uint256 trainer, uint256 norm, int256 percent) internal view returns (bytes[] memory) {
        uint256 largest = 0;
        for (uint256 i = 0; i < roster.samples.length; ++i) {
            largest = Math.max(largest, roster.samples[i]);
        }
        uint256 ceiling = 2 ** Math.log2(current().bound, Math.Rounding.Ceil);
        int256[] memory rows = new int256[](terms.directed && current().number > 0 ? 65 : 64);
        rows[0] = int256(norm * 2 ** 37 * roster.samples[trainer] / (ceiling * largest));
        rows[63] = -rows[0];
        if (rows.length == 65) rows[64] = rows[0] * percent * 3_620_387 / 1e6;
        return Dealer.deal(rows, roster.validators.length, terms.threshold, Sketch.MODULUS);
    }

    function post(uint256 validator, bytes[][] memory shares) internal {
        bytes[] memory own = new bytes[](shares.length);
        for (uint256 i = 0; i < shares.length; ++i) {
            own[i] = shares[i][validator];
        }
        uint32 number = current().number;
        vm.prank(roster.validators[validator]);
        checks.post(run, number, own);
    }

    /// @dev These validators post. If others are on the roster, the grace passes.
    /// @return The shares that `judge` wants.
    function postAll(uint256 validators, bytes[][] memory shares) internal returns (bytes[][] memory) {
        uint256[] memory holders = validators.list();
        for (uint256 i = 0; i < holders.length; ++i) {
            post(holders[i], shares);
        }
        if (holders.length < roster.validators.length) skip(settings.graceSeconds + 1);
        bytes[][] memory posted = new bytes[][](shares.length);
        for (uint256 update = 0; update < shares.length; ++update) {
            posted[update] = new bytes[](holders.length);
            for (uint256 i = 0; i < holders.length; ++i) {
                posted[update][i] = shares[update][holders[i]];
            }
        }
        return posted;
    }

    function judge(bytes[][] memory posted) internal returns (Judged[] memory judged) {
        uint32 number = current().number;
        vm.recordLogs();
        checks.judge(run, number, posted);
        Vm.Log[] memory logs = vm.getRecordedLogs();
        onJudgment(logs);
        bytes[] memory events = named(logs, Checks.UpdateJudged.selector);
        judged = new Judged[](events.length);
        for (uint256 i = 0; i < events.length; ++i) {
            (,,, judged[i]) = abi.decode(events[i], (uint32, uint32, uint256, Judged));
        }
    }

    function onJudgment(Vm.Log[] memory logs) internal virtual {}

    function check(uint256 validators, bytes[][] memory shares) internal returns (Judged[] memory) {
        return judge(postAll(validators, shares));
    }

    function postKeyShares(uint256 validators) internal {
        uint32 number = current().number;
        for (uint256 i = 0; validators >> i != 0; ++i) {
            if (validators.has(i)) asValidator(i).postKeyShare(run, number, UPDATE);
        }
    }

    /// @dev The first validators, as many as the threshold, open the sum and vote.
    function open(bytes32 model) internal {
        uint32 number = current().number;
        postKeyShares(Bitmap.firstOf(terms.threshold));
        for (uint256 i = 0; i < terms.threshold; ++i) {
            asValidator(i).vote(run, number, model);
        }
    }

    function play(uint256 trainers, uint256 norm) internal {
        train(trainers);
        check(Bitmap.firstOf(roster.validators.length), sketches(norm));
        open(MODEL);
    }

    function play() internal {
        play(current().sampled, ONE);
    }

    // Small words

    function asTrainer(uint256 position) internal returns (Rounds) {
        vm.prank(roster.trainers[position]);
        return rounds;
    }

    function asValidator(uint256 position) internal returns (Rounds) {
        vm.prank(roster.validators[position]);
        return rounds;
    }

    function asAdmin() internal returns (Rounds) {
        vm.prank(ADMIN);
        return rounds;
    }

    function current() internal view returns (Rounds.Round memory) {
        return rounds.roundOf(run);
    }

    function time() internal view returns (uint40) {
        return uint40(vm.getBlockTimestamp());
    }

    function skip(uint256 delay) internal {
        vm.warp(time() + delay);
    }

    function assertAt(uint32 number, Rounds.Phase phase) internal view {
        vm.assertEq(uint256(current().number), number);
        vm.assertEq(uint256(current().phase), uint256(phase));
    }

    function assertFound(Judged memory judged, Checks.Verdict verdict, bool strike) internal pure {
        vm.assertEq(uint256(judged.finding.verdict), uint256(verdict));
        vm.assertEq(judged.finding.strike, strike);
    }

    function assertPresent(uint256 trainers, uint256 validators) internal view {
        (uint256 presentTrainers, uint256 presentValidators) = rounds.presentIn(run);
        vm.assertEq(presentTrainers, trainers);
        vm.assertEq(presentValidators, validators);
    }

    function _deploy() private {
        address[5] memory parts;
        for (uint256 i = 0; i < parts.length; ++i) {
            parts[i] = vm.computeCreateAddress(ADMIN, vm.getNonce(ADMIN) + 1 + i);
        }
        federation = Federation(_create("Federation.sol", abi.encode(parts)));
        payloads = Payloads(_create("Payloads.sol", abi.encode(false)));
        rounds = Rounds(_create("Rounds.sol", abi.encode(federation)));
        checks = Checks(_create("Checks.sol", abi.encode(federation)));
        rewards = Rewards(_create("Rewards.sol", abi.encode(federation)));
        explanations = Explanations(_create("Explanations.sol", abi.encode(federation)));
    }

    /// @dev From the artifact, as `new` would put a copy of every contract into each test's code.
    function _create(string memory artifact, bytes memory arguments) private returns (address created) {
        bytes memory code = bytes.concat(vm.getCode(artifact), arguments);
        vm.prank(ADMIN);
        assembly {
            created := create(0, add(code, 32), mload(code))
        }
    }
}
