// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Bitmap} from "../../src/libraries/Bitmap.sol";
import {Rewards} from "../../src/Rewards.sol";
import {Rounds} from "../../src/Rounds.sol";
import {Fixture} from "./Fixture.sol";
import {named, Vm, vm} from "./Vm.sol";

/// @notice Plays several runs with unreliable members, and keeps its own books. No action may revert.
/// @dev The admin and the first trainer refuse all payments.
contract Handler is Fixture {
    using Bitmap for uint256;

    address payable private constant PAYEE = payable(address(0xFEE));

    address[] private _accounts;
    mapping(uint32 run => uint256) private _progress;
    mapping(bytes32 credit => bool) private _credited;
    uint256 public funded;
    uint256 public judgments;
    bool public paidTwice;
    bool public wentBack;

    /// @dev Acts on one of the last two runs, and then looks at where every run stands.
    modifier onARun(uint256 seed) {
        run = federation.runCount();
        if (run > 1 && seed % 4 == 0) --run;
        _;
        _observe();
    }

    constructor() {
        setUp();
        roster.samples = [7, 1000, 333, 1, 50];
        (terms.sampleSize, settings.rounds) = (4, 4);
        _accounts = roster.trainers;
        _accounts.push(roster.validators[0]);
        _accounts.push(roster.validators[1]);
        _accounts.push(roster.validators[2]);
        _accounts.push(ADMIN);
        vm.etch(roster.trainers[0], hex"60006000fd");
        _fund(1 ether);
        vm.etch(ADMIN, hex"60006000fd");
    }

    function step(uint256 seed) external onARun(seed) {
        uint256 luck = uint256(keccak256(abi.encode(seed, judgments, time())));
        Rounds.Round memory round = current();
        if (round.phase == Rounds.Phase.Train) _train(round, luck);
        else if (round.phase == Rounds.Phase.Check) _check(luck);
        else if (round.phase == Rounds.Phase.Open) open(luck % 5 == 0 ? rounds.VOID() : MODEL);
        else if (round.phase == Rounds.Phase.Waiting) _resume();
        else _fund(luck % 1e20);
    }

    function steer(uint256 seed, uint8 choice) external onARun(seed) {
        if (current().phase == Rounds.Phase.Ended) return;
        if (choice % 8 == 7) return asAdmin().stop(run);
        if (choice % 8 == 6) return _fund(seed % 1000);
        if (choice % 8 == 5) return asAdmin().setPaused(run, true);
        if (choice % 8 == 4) return asTrainer(seed % 5).checkOut(run);
        if (choice % 8 == 3) return asValidator(seed % 3).checkOut(run);
        (settings.rounds, settings.epochs) = (uint32(seed % 9 + 1), choice % 2 + 1);
        asAdmin().configure(run, settings);
    }

    /// @dev Sends calls that are out of turn as often as not, and lets them fail.
    function meddle(uint256 seed, uint8 age) external onARun(seed) {
        uint32 number = current().number;
        if (number > 0) number -= age % 2;
        try rounds.begin(run) {} catch {}
        try rounds.finalize(run, number, MODEL) {} catch {}
        try asValidator(2).vote(run, number, MODEL) {} catch {}
        try asValidator(2).closeTraining(run, number, bytes32(seed)) {} catch {}
        try asTrainer(seed % 5).checkIn(run) {} catch {}
    }

    function claim(uint256 seed) public {
        address account = _accounts[seed % _accounts.length];
        if (rewards.owed(account) == 0) return;
        if (account.code.length > 0) {
            vm.prank(account);
            (bool paid,) = address(rewards).call(abi.encodeCall(Rewards.claim, payable(account)));
            vm.assertTrue(!paid);
        }
        vm.prank(account);
        rewards.claim(PAYEE);
    }

    /// @dev Whatever came before, every run can be stopped and every wei withdrawn.
    function windUp() external {
        for (run = 1; run <= federation.runCount(); ++run) {
            if (current().phase != Rounds.Phase.Ended) asAdmin().stop(run);
        }
        for (uint256 i = 0; i < _accounts.length; ++i) {
            claim(i);
        }
    }

    function books() external view returns (uint256 balance, uint256 liabilities, uint256 paid) {
        for (uint32 each = 1; each <= federation.runCount(); ++each) {
            (, uint256 remaining,) = rewards.pools(each);
            liabilities += remaining;
        }
        for (uint256 i = 0; i < _accounts.length; ++i) {
            liabilities += rewards.owed(_accounts[i]);
        }
        return (address(rewards).balance, liabilities, PAYEE.balance);
    }

    function onJudgment(Vm.Log[] memory logs) internal override {
        ++judgments;
        bytes[] memory earned = named(logs, Rewards.Earned.selector);
        for (uint256 i = 0; i < earned.length; ++i) {
            // The run, round, account and role.
            bytes32 credit = keccak256(abi.encode(abi.decode(earned[i], (uint256[4]))));
            paidTwice = paidTwice || _credited[credit];
            _credited[credit] = true;
        }
    }

    function _fund(uint256 pool) private {
        funded += pool;
        start(pool);
    }

    function _train(Rounds.Round memory round, uint256 luck) private {
        // Waiting for another run's deadline may have used up this one's.
        train(time() > round.deadline ? 0 : round.sampled & (luck | luck >> 8 | luck >> 16));
    }

    function _check(uint256 luck) private {
        uint256 bound = current().bound;
        bytes[][] memory shares = sketches(bound / 2);
        if (luck % 4 == 0) shares[0][luck % 3] = "";
        if (luck % 7 == 0) shares[1] = sketch(1, 9 * bound, 0);
        check(VALIDATORS & ~Bitmap.only((luck >> 8) % 6), shares);
    }

    function _resume() private {
        checkIn(TRAINERS, VALIDATORS);
        asAdmin().setPaused(run, false);
    }

    function _observe() private {
        for (uint32 each = 1; each <= federation.runCount(); ++each) {
            Rounds.Round memory round = rounds.roundOf(each);
            // A run waits after its round, and an ended run is past every round.
            uint256 stage = round.phase == Rounds.Phase.Waiting ? 7 : uint256(round.phase);
            uint256 progress =
                round.phase == Rounds.Phase.Ended ? type(uint256).max : 8 * round.number + stage;
            wentBack = wentBack || progress < _progress[each];
            _progress[each] = progress;
        }
    }
}
