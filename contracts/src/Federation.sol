// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Ownable, Ownable2Step} from "@openzeppelin/contracts/access/Ownable2Step.sol";
import {Address} from "@openzeppelin/contracts/utils/Address.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {Bitmap} from "./libraries/Bitmap.sol";
import {Payloads} from "./Payloads.sol";
import {Rewards} from "./Rewards.sol";
import {Rounds} from "./Rounds.sol";
import {
    MAX_AUDITORS,
    MAX_BOUND,
    MAX_SAMPLES,
    MAX_TRAINERS,
    MAX_VALIDATORS,
    Parts,
    RATE_ONE,
    Roster,
    Settings,
    Terms
} from "./Types.sol";

/// @title Federation
/// @notice The registry of members, and of what is fixed about each run. Its owner is the admin.
/// @dev The admin chooses who may be on a roster and steers runs. The admin cannot change a roster or its
/// terms, register a key that the member did not sign, install a model, or take back a reward.
contract Federation is Ownable2Step {
    using Bitmap for uint256;

    enum Role {
        Trainer,
        Validator,
        Auditor
    }

    struct Run {
        Terms terms;
        Roster roster;
        // A member's position plus one, so that zero means "not in this role".
        mapping(Role => mapping(address => uint256)) seats;
    }

    /// @notice The version of the protocol that these contracts speak.
    uint256 public constant VERSION = 1;
    uint256 public constant MAX_NAME_BYTES = 64;

    Parts internal _parts;
    uint32 public runCount;
    mapping(address account => string) public nameOf;
    mapping(string name => address) public accountOf;
    mapping(uint32 run => Run) internal _runs;

    event MemberAdded(address account, string name, bytes32 boxKey);
    event MemberRemoved(address account);
    event RunProposed(uint32 run, bytes32 runHash, Terms terms, Roster roster, uint256 pool);

    error BadName();
    error AlreadyMember(address account);
    error BadCard();
    error NotAMember(address account);
    error ListedTwice(address account);
    error BadRosterSize();
    error BadSampleCount(uint256 samples);
    error BadThreshold(uint256 threshold, uint256 validators);
    error BadSampleSize(uint256 sampleSize, uint256 minContributors, uint256 trainers);
    error BadTerms();
    error NotOnRoster(address account, Role role);

    /// @param parts_ Where the deployer's next transactions will put the other contracts.
    constructor(Parts memory parts_) Ownable(msg.sender) {
        _parts = parts_;
    }

    /// @notice Admits the member who signed this card, and passes on any value for the member's gas.
    /// @param boxKey The X25519 key to which shares are sealed. It is signed, or the admin could swap it.
    function addMember(address account, string calldata name, bytes32 boxKey, bytes calldata signature)
        external
        payable
        onlyOwner
    {
        require(bytes(name).length > 0 && bytes(name).length <= MAX_NAME_BYTES, BadName());
        require(!isMember(account), AlreadyMember(account));
        require(accountOf[name] == address(0), AlreadyMember(accountOf[name]));
        bytes32 card = keccak256(abi.encode("fedseal card", block.chainid, address(this), name, boxKey));
        bytes32 signed = keccak256(abi.encodePacked("\x19Ethereum Signed Message:\n32", card));
        require(ECDSA.recover(signed, signature) == account, BadCard());

        nameOf[account] = name;
        accountOf[name] = account;
        emit MemberAdded(account, name, boxKey);
        if (msg.value > 0) Address.sendValue(payable(account), msg.value);
    }

    /// @notice Keeps a member off future rosters. The admin or the member may call it.
    function removeMember(address account) external {
        if (msg.sender != account) _checkOwner();
        require(isMember(account), NotAMember(account));
        delete accountOf[nameOf[account]];
        delete nameOf[account];
        emit MemberRemoved(account);
    }

    /// @notice Proposes a run, with any value as its reward pool. It starts once its sites check in.
    function proposeRun(Terms calldata terms, Roster calldata roster, Settings calldata settings)
        external
        payable
        onlyOwner
        returns (uint32 run)
    {
        _checkRoster(roster);
        _checkTerms(terms, roster.trainers.length, roster.validators.length);
        Payloads(_parts.payloads).requireHeld(terms.initialModel, terms.modelSize);

        run = ++runCount;
        Run storage stored = _runs[run];
        stored.terms = terms;
        stored.roster = roster;
        _seat(stored.seats[Role.Trainer], roster.trainers);
        _seat(stored.seats[Role.Validator], roster.validators);
        _seat(stored.seats[Role.Auditor], roster.auditors);

        bytes32 runHash = keccak256(abi.encode(block.chainid, address(this), run, terms, roster));
        emit RunProposed(run, runHash, terms, roster, msg.value);
        Rounds(_parts.rounds).schedule(run, runHash, settings);
        Rewards(_parts.rewards).fund{value: msg.value}(run, msg.sender, settings.rounds);
    }

    /// @dev Without an admin, nobody could stop a stalled run and free its pool.
    function renounceOwnership() public view override {
        revert OwnableUnauthorizedAccount(msg.sender);
    }

    function isMember(address account) public view returns (bool) {
        return bytes(nameOf[account]).length > 0;
    }

    function parts() external view returns (Parts memory) {
        return _parts;
    }

    function termsOf(uint32 run) external view returns (Terms memory) {
        return _runs[run].terms;
    }

    function rosterOf(uint32 run) external view returns (Roster memory) {
        return _runs[run].roster;
    }

    function samplesOf(uint32 run) external view returns (uint32[] memory) {
        return _runs[run].roster.samples;
    }

    /// @notice The sets of all of a run's trainers and validators.
    function everyone(uint32 run) external view returns (uint256 trainers, uint256 validators) {
        Roster storage roster = _runs[run].roster;
        return (Bitmap.firstOf(roster.trainers.length), Bitmap.firstOf(roster.validators.length));
    }

    /// @notice An account's position in a role. Reverts for anyone else.
    function positionOf(uint32 run, Role role, address account) external view returns (uint256) {
        uint256 seat = _runs[run].seats[role][account];
        require(seat > 0, NotOnRoster(account, role));
        return seat - 1;
    }

    /// @notice An account's working roles, each as a set that is empty or holds only its position.
    function seatsOf(uint32 run, address account) external view returns (uint256 trainer, uint256 validator) {
        Run storage stored = _runs[run];
        trainer = Bitmap.only(stored.seats[Role.Trainer][account]) / 2;
        validator = Bitmap.only(stored.seats[Role.Validator][account]) / 2;
        require(trainer | validator != 0, NotOnRoster(account, Role.Trainer));
    }

    function _seat(mapping(address => uint256) storage seats, address[] calldata accounts) private {
        for (uint256 i = 0; i < accounts.length; ++i) {
            require(isMember(accounts[i]), NotAMember(accounts[i]));
            require(seats[accounts[i]] == 0, ListedTwice(accounts[i]));
            seats[accounts[i]] = i + 1;
        }
    }

    function _checkRoster(Roster calldata roster) private pure {
        require(
            roster.trainers.length <= MAX_TRAINERS && roster.samples.length == roster.trainers.length
                && roster.validators.length <= MAX_VALIDATORS && roster.auditors.length <= MAX_AUDITORS,
            BadRosterSize()
        );
        for (uint256 i = 0; i < roster.samples.length; ++i) {
            require(
                roster.samples[i] > 0 && roster.samples[i] <= MAX_SAMPLES, BadSampleCount(roster.samples[i])
            );
        }
    }

    function _checkTerms(Terms calldata terms, uint256 trainers, uint256 validators) private pure {
        // With a majority, no two disjoint groups of validators can each open a sum.
        require(
            terms.threshold > validators / 2 && terms.threshold <= validators,
            BadThreshold(terms.threshold, validators)
        );
        require(
            terms.minContributors >= 2 && terms.minContributors <= terms.sampleSize
                && terms.sampleSize <= trainers,
            BadSampleSize(terms.sampleSize, terms.minContributors, trainers)
        );
        require(
            Bitmap.firstOf(trainers).covers(terms.requiredTrainers)
                && terms.requiredTrainers.count() <= terms.sampleSize && terms.boundFloor > 0
                && terms.boundFloor <= terms.firstBound && terms.firstBound <= MAX_BOUND
                && (terms.statisticsSize == 0 || terms.statisticsBound > 0)
                && terms.statisticsBound <= MAX_BOUND && terms.learningRateDecay > 0
                && terms.learningRateDecay <= RATE_ONE && terms.validatorShare <= RATE_ONE
                && terms.strikeLimit > 0 && terms.updateSize > 0,
            BadTerms()
        );
    }
}
