// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {Checks} from "./Checks.sol";
import {Federation} from "./Federation.sol";
import {Attendance, Discipline, Register} from "./libraries/Attendance.sol";
import {Bitmap} from "./libraries/Bitmap.sol";
import {Bound, NormBound} from "./libraries/NormBound.sol";
import {Payloads} from "./Payloads.sol";
import {Rewards} from "./Rewards.sol";
import {
    AlreadyAnswered,
    DeadlinePassed,
    MAX_VALIDATORS,
    Parts,
    RATE_ONE,
    Settings,
    StillAwaited,
    Terms,
    Unauthorized,
    WrongRound,
    WrongSize
} from "./Types.sol";

/// @title Rounds
/// @notice Takes each run through its rounds: train, check, open.
/// @dev Safety, while fewer than the threshold of validators lie: a round names one set of at least
/// `minContributors` updates to be opened, and a model is final only with the threshold's votes.
/// Liveness: a round ends as long as the threshold of validators act, whatever trainers do. Below quorum no
/// round starts. The only contracts called are this federation's own, and none of them calls a stranger.
contract Rounds {
    using Attendance for Discipline;
    using Attendance for Register;
    using Bitmap for uint256;
    using NormBound for Bound;
    using SafeCast for uint256;

    enum Phase {
        Unknown,
        Waiting,
        Train,
        Check,
        Open,
        Ended
    }

    enum Outcome {
        Updated,
        TooFewSubmitted,
        TooFewAccepted,
        RequiredSiteMissing,
        Void
    }

    enum Ending {
        Completed,
        Stopped,
        NoStatistics
    }

    /// @notice The current round, or the last one while the run waits.
    struct Round {
        Phase phase;
        uint32 number;
        // While training, the last second for a submission. Before the first round, the end of the wait
        // for a full roster.
        uint40 deadline;
        uint64 bound;
        // The size of each submission.
        uint64 size;
        uint256 sampled;
        // Those who submitted or declined.
        uint256 answered;
        uint256 submitted;
        // The validators who posted their share of the key sum.
        uint256 openers;
        uint256 voters;
        // A hash of the run and of every submission and nonce so far.
        bytes32 transcript;
    }

    struct Run {
        Round round;
        Settings settings;
        bool paused;
        // Whether the learning rate or the epochs changed since the last round started.
        bool retuned;
        uint32 nextRound;
        // The next round's: the one in the settings, decayed by each round since it was set.
        uint64 learningRate;
        Bound bound;
        Register trainers;
        Register validators;
        Discipline discipline;
        bytes32[MAX_VALIDATORS] votes;
    }

    /// @notice A site's scores on its held-out rows, in millionths. Negative means undefined.
    struct Scores {
        uint32 rows;
        int64 loss;
        int64 accuracy;
        int64 auc;
        int64 rmse;
    }

    /// @notice The vote for "no subset of the key shares opens this sum". No payload has this digest.
    bytes32 public constant VOID = bytes32(type(uint256).max);

    Federation public immutable FEDERATION;
    Payloads public immutable PAYLOADS;
    Checks public immutable CHECKS;
    Rewards public immutable REWARDS;

    /// @notice The digest of the model that a round made, or zero if it made none.
    mapping(uint32 run => mapping(uint32 round => bytes32)) public modelOf;
    mapping(uint32 run => Run) internal _runs;

    event SettingsChanged(uint32 run, Settings settings);
    event PauseChanged(uint32 run, bool paused);
    event AttendanceChanged(uint32 run, uint256 trainers, uint256 validators);
    event RunScheduled(uint32 run, uint40 time, uint40 deadline);
    event RoundStarted(
        uint32 run,
        uint32 round,
        uint40 time,
        uint40 deadline,
        uint256 sampled,
        uint64 bound,
        uint64 learningRate,
        uint32 epochs
    );
    event UpdateSubmitted(uint32 run, uint32 round, uint256 trainer, bytes32 digest);
    event UpdateDeclined(uint32 run, uint32 round, uint256 trainer);
    event TrainingClosed(uint32 run, uint32 round, uint40 time, bytes32 nonce, bytes32 challenge);
    event OpeningStarted(uint32 run, uint32 round, uint40 time, uint256 accepted);
    event KeySharePosted(uint32 run, uint32 round, uint256 validator, bytes32 digest);
    event VoteCast(uint32 run, uint32 round, uint256 validator, bytes32 model);
    event RoundEnded(uint32 run, uint32 round, uint40 time, Outcome outcome, bytes32 model);
    event StrikesChanged(uint32 run, uint32 round, uint256 trainer, uint8 strikes);
    event TrainerSuspended(uint32 run, uint32 round, uint256 trainer, uint32 returnsAt);
    event ScoresReported(uint32 run, uint32 round, uint256 trainer, Scores scores);
    event RunEnded(uint32 run, uint40 time, Ending ending);

    error WrongPhase(Phase current, Phase required);
    error NotRunning(uint32 run);
    error NotReady(uint32 run);
    error BadSettings();
    error NotSampled(address trainer);
    error TooFewKeyShares(uint256 posted, uint256 threshold);
    error NotAgreed(bytes32 model);
    error NoModel(uint32 run, uint32 round);

    modifier onlyAdminOf(uint32 run) {
        _requireAdminOf(run);
        _;
    }

    constructor(Federation federation) {
        Parts memory parts = federation.parts();
        FEDERATION = federation;
        PAYLOADS = Payloads(parts.payloads);
        CHECKS = Checks(parts.checks);
        REWARDS = Rewards(parts.rewards);
    }

    // Steering

    function schedule(uint32 run, bytes32 runHash, Settings calldata settings) external {
        require(msg.sender == address(FEDERATION), Unauthorized(msg.sender));
        Run storage state = _runs[run];
        _store(run, settings);
        state.nextRound = FEDERATION.termsOf(run).statisticsSize > 0 ? 0 : 1;
        state.round.phase = Phase.Waiting;
        state.round.deadline = _now() + settings.trainSeconds;
        state.round.transcript = runHash;
        emit RunScheduled(run, _now(), state.round.deadline);
    }

    /// @notice Changes the settings from the next round on. An unchanged learning rate goes on decaying.
    function configure(uint32 run, Settings calldata settings) external onlyAdminOf(run) {
        _store(run, settings);
        _advance(run);
    }

    /// @notice A paused run finishes its round and starts no other.
    function setPaused(uint32 run, bool paused) external onlyAdminOf(run) {
        _runs[run].paused = paused;
        emit PauseChanged(run, paused);
        _advance(run);
    }

    function stop(uint32 run) external onlyAdminOf(run) {
        _endRun(run, Ending.Stopped);
    }

    // Attendance

    /// @notice Says that the caller consents to the run and is here to play its roles.
    function checkIn(uint32 run) external {
        Run storage state = _running(run);
        (uint256 trainer, uint256 validator) = FEDERATION.seatsOf(run, msg.sender);
        state.trainers.arrive(trainer);
        state.validators.arrive(validator);
        emit AttendanceChanged(run, state.trainers.present, state.validators.present);
        _advance(run);
    }

    /// @notice Says that later rounds should not wait for the caller.
    function checkOut(uint32 run) external {
        Run storage state = _running(run);
        (uint256 trainer, uint256 validator) = FEDERATION.seatsOf(run, msg.sender);
        state.trainers.depart(trainer);
        state.validators.depart(validator);
        emit AttendanceChanged(run, state.trainers.present, state.validators.present);
    }

    /// @notice Starts the first round with a quorum, once the wait for the full roster is over.
    function begin(uint32 run) external {
        require(_advance(run), NotReady(run));
    }

    // Train

    /// @notice Submits an encrypted update with its sealed key shares, up to and at the deadline.
    function submit(uint32 run, uint32 round, bytes32 digest, uint64 size) external {
        uint256 trainer = _answer(run, round);
        Round storage current = _runs[run].round;
        require(size == current.size, WrongSize(size, current.size));
        PAYLOADS.requireHeld(digest, size);

        current.submitted |= Bitmap.only(trainer);
        current.transcript = keccak256(abi.encode(current.transcript, trainer, digest));
        emit UpdateSubmitted(run, round, trainer, digest);
    }

    /// @notice Says that the caller has nothing to submit, so that the round need not wait.
    function decline(uint32 run, uint32 round) external {
        emit UpdateDeclined(run, round, _answer(run, round));
    }

    /// @notice Ends training, once every sampled trainer has answered or the deadline has passed.
    /// @param nonce Fresh randomness, so that no trainer could foresee the challenge.
    function closeTraining(uint32 run, uint32 round, bytes32 nonce) external {
        Round storage current = _at(run, round, Phase.Train);
        _position(run, Federation.Role.Validator);
        uint256 absent = current.sampled & ~current.answered;
        require(absent == 0 || _now() > current.deadline, StillAwaited(absent, current.deadline));

        Run storage state = _runs[run];
        Terms memory terms = FEDERATION.termsOf(run);
        current.phase = Phase.Check;
        current.transcript = keccak256(abi.encode(current.transcript, nonce));
        emit TrainingClosed(run, round, _now(), nonce, current.transcript);
        state.trainers.record(current.sampled, current.answered);
        _strike(run, terms, absent);

        Outcome outcome = _outcomeWith(terms, current.submitted, Outcome.TooFewSubmitted);
        // Absentees who cost a round get no second warning, so that the run waits and spends no more.
        if (outcome != Outcome.Updated) state.trainers.depart(absent);
        if (absent != 0) emit AttendanceChanged(run, state.trainers.present, state.validators.present);
        if (outcome != Outcome.Updated) return _endRound(run, outcome, 0);
        CHECKS.begin(run, round, current.submitted, state.validators.present, current.bound);
    }

    // Check

    /// @notice Takes the verdicts from `Checks`, and names the one set of updates that may be opened.
    function concludeCheck(uint32 run, uint32 round, Checks.Result calldata result) external {
        require(msg.sender == address(CHECKS), Unauthorized(msg.sender));
        Round storage current = _at(run, round, Phase.Check);
        Run storage state = _runs[run];
        Terms memory terms = FEDERATION.termsOf(run);

        _strike(run, terms, result.struck);
        _pardon(run, result.accepted);
        state.validators.record(result.awaited, result.checkers);
        if (!result.checkers.covers(result.awaited)) {
            emit AttendanceChanged(run, state.trainers.present, state.validators.present);
        }

        Outcome outcome = _outcomeWith(terms, result.accepted, Outcome.TooFewAccepted);
        if (outcome == Outcome.Updated) {
            if (round > 0) state.bound.adapt(terms, result.medianNorm);
            current.phase = Phase.Open;
            emit OpeningStarted(run, round, _now(), result.accepted);
        }
        // slither-disable-next-line reentrancy-no-eth (`credit` only keeps accounts)
        if (round > 0) REWARDS.credit(run, round, result.accepted, result.checkers, terms.validatorShare);
        if (outcome != Outcome.Updated) _endRound(run, outcome, 0);
    }

    // Open

    /// @param digest The payload with the caller's share of the accepted keys' sum, under the run key.
    /// Zero says that the caller lacks a share of one of those keys.
    function postKeyShare(uint32 run, uint32 round, bytes32 digest) external {
        Round storage current = _at(run, round, Phase.Open);
        uint256 validator = _position(run, Federation.Role.Validator);
        require(!current.openers.has(validator), AlreadyAnswered(msg.sender));
        current.openers |= Bitmap.only(validator);
        emit KeySharePosted(run, round, validator, digest);
    }

    /// @notice Votes for the next model's digest, or for `VOID`. A later vote replaces an earlier one, as a
    /// late share may open a sum that the others could not.
    function vote(uint32 run, uint32 round, bytes32 model) external {
        Round storage current = _at(run, round, Phase.Open);
        uint256 validator = _position(run, Federation.Role.Validator);
        Terms memory terms = FEDERATION.termsOf(run);
        uint256 posted = current.openers.count();
        require(posted >= terms.threshold, TooFewKeyShares(posted, terms.threshold));

        current.voters |= Bitmap.only(validator);
        _runs[run].votes[validator] = model;
        emit VoteCast(run, round, validator, model);
        _finalize(run, terms, model);
    }

    /// @notice Ends a round whose model was published only after the deciding vote.
    function finalize(uint32 run, uint32 round, bytes32 model) external {
        _at(run, round, Phase.Open);
        require(_finalize(run, FEDERATION.termsOf(run), model), NotAgreed(model));
    }

    /// @notice Publishes the caller's scores for a round's model. Readers keep a site's first report.
    function reportScores(uint32 run, uint32 round, Scores calldata scores) external {
        require(modelOf[run][round] != 0, NoModel(run, round));
        emit ScoresReported(run, round, _position(run, Federation.Role.Trainer), scores);
    }

    // Views

    function roundOf(uint32 run) external view returns (Round memory) {
        return _runs[run].round;
    }

    function phaseOf(uint32 run) external view returns (Phase) {
        return _runs[run].round.phase;
    }

    function settingsOf(uint32 run) external view returns (Settings memory) {
        return _runs[run].settings;
    }

    function presentIn(uint32 run) external view returns (uint256 trainers, uint256 validators) {
        return (_runs[run].trainers.present, _runs[run].validators.present);
    }

    // Transitions

    /// @dev Between rounds, starts the next or ends the run, if it can.
    function _advance(uint32 run) private returns (bool advanced) {
        Run storage state = _runs[run];
        if (state.round.phase != Phase.Waiting) return false;
        if (state.nextRound > state.settings.rounds) {
            _endRun(run, Ending.Completed);
            return true;
        }
        Terms memory terms = FEDERATION.termsOf(run);
        if (state.paused || !_hasQuorum(state, terms) || _isGathering(run)) return false;
        _startRound(run, terms);
        return true;
    }

    function _startRound(uint32 run, Terms memory terms) private {
        Run storage state = _runs[run];
        Settings storage settings = state.settings;
        Round storage current = state.round;
        uint32 number = state.nextRound++;
        if (state.retuned) {
            state.bound.reset(terms);
            state.retuned = false;
        }
        uint64 rate = state.learningRate;
        if (number > 0) state.learningRate = (uint256(rate) * terms.learningRateDecay / RATE_ONE).toUint64();

        current.phase = Phase.Train;
        current.number = number;
        current.deadline = _now() + settings.trainSeconds;
        current.bound = number == 0 ? terms.statisticsBound : state.bound.value;
        current.size = number == 0 ? terms.statisticsSize : terms.updateSize;
        current.sampled = number == 0 ? state.trainers.present : _sample(state, terms);
        (current.answered, current.submitted, current.openers, current.voters) = (0, 0, 0, 0);
        emit RoundStarted(
            run, number, _now(), current.deadline, current.sampled, current.bound, rate, settings.epochs
        );
    }

    function _finalize(uint32 run, Terms memory terms, bytes32 model) private returns (bool) {
        uint256 votes = 0;
        uint256[] memory voters = _runs[run].round.voters.list();
        for (uint256 i = 0; i < voters.length; ++i) {
            if (_runs[run].votes[voters[i]] == model) ++votes;
        }
        if (votes < terms.threshold) return false;
        if (model == VOID) _endRound(run, Outcome.Void, 0);
        else if (PAYLOADS.holds(model, terms.modelSize)) _endRound(run, Outcome.Updated, model);
        else return false;
        return true;
    }

    function _endRound(uint32 run, Outcome outcome, bytes32 model) private {
        Round storage current = _runs[run].round;
        current.phase = Phase.Waiting;
        modelOf[run][current.number] = model;
        emit RoundEnded(run, current.number, _now(), outcome, model);
        // Statistics are the same every time, so a second sum with other sites would reveal one site's.
        if (current.number == 0 && outcome != Outcome.Updated) _endRun(run, Ending.NoStatistics);
        else _advance(run);
    }

    function _endRun(uint32 run, Ending ending) private {
        _runs[run].round.phase = Phase.Ended;
        emit RunEnded(run, _now(), ending);
        REWARDS.refund(run);
    }

    // Bookkeeping

    function _store(uint32 run, Settings calldata settings) private {
        require(
            settings.rounds > 0 && settings.epochs > 0 && settings.trainSeconds > 0
                && settings.graceSeconds > 0,
            BadSettings()
        );
        Run storage state = _runs[run];
        bool newRate = settings.learningRate != state.settings.learningRate;
        if (newRate) state.learningRate = settings.learningRate;
        if (newRate || settings.epochs != state.settings.epochs) state.retuned = true;
        state.settings = settings;
        emit SettingsChanged(run, settings);
    }

    function _answer(uint32 run, uint32 round) private returns (uint256 trainer) {
        trainer = _position(run, Federation.Role.Trainer);
        Round storage current = _at(run, round, Phase.Train);
        require(current.sampled.has(trainer), NotSampled(msg.sender));
        require(!current.answered.has(trainer), AlreadyAnswered(msg.sender));
        require(_now() <= current.deadline, DeadlinePassed(_now(), current.deadline));
        current.answered |= Bitmap.only(trainer);
    }

    function _strike(uint32 run, Terms memory terms, uint256 trainers) private {
        Discipline storage discipline = _runs[run].discipline;
        uint32 round = _runs[run].round.number;
        uint32 returnsAt = round + 1 + terms.suspensionRounds;
        uint256[] memory positions = trainers.list();
        for (uint256 i = 0; i < positions.length; ++i) {
            bool suspended = discipline.strike(positions[i], terms.strikeLimit, returnsAt);
            emit StrikesChanged(run, round, positions[i], discipline.strikes[positions[i]]);
            if (suspended) emit TrainerSuspended(run, round, positions[i], returnsAt);
        }
    }

    function _pardon(uint32 run, uint256 trainers) private {
        Discipline storage discipline = _runs[run].discipline;
        uint256[] memory positions = trainers.list();
        for (uint256 i = 0; i < positions.length; ++i) {
            if (discipline.pardon(positions[i])) {
                emit StrikesChanged(
                    run, _runs[run].round.number, positions[i], discipline.strikes[positions[i]]
                );
            }
        }
    }

    // Rules

    function _sample(Run storage state, Terms memory terms) private view returns (uint256) {
        uint256 required = terms.requiredTrainers;
        uint256 present = state.trainers.present;
        uint256 pool = present & ~state.discipline.suspendedAmong(present & ~required, state.round.number);
        // Suspensions are served in rounds, so they must never be what keeps a round from starting.
        if (pool.count() < terms.minContributors) pool = present;
        return required | (pool & ~required).draw(terms.sampleSize - required.count(), state.round.transcript);
    }

    function _hasQuorum(Run storage state, Terms memory terms) private view returns (bool) {
        return state.validators.present.count() >= terms.threshold
            && _outcomeWith(terms, state.trainers.present, Outcome.TooFewSubmitted) == Outcome.Updated;
    }

    /// @dev Before its first round, a run gives the whole roster one deadline's time to check in.
    function _isGathering(uint32 run) private view returns (bool) {
        Run storage state = _runs[run];
        if (state.round.sampled != 0 || _now() > state.round.deadline) return false;
        (uint256 trainers, uint256 validators) = FEDERATION.everyone(run);
        return state.trainers.present != trainers || state.validators.present != validators;
    }

    /// @dev `Updated` if the sum of these trainers may be opened, or else why not.
    function _outcomeWith(Terms memory terms, uint256 trainers, Outcome ifTooFew)
        private
        pure
        returns (Outcome)
    {
        if (trainers.count() < terms.minContributors) return ifTooFew;
        return trainers.covers(terms.requiredTrainers) ? Outcome.Updated : Outcome.RequiredSiteMissing;
    }

    // Guards

    function _at(uint32 run, uint32 round, Phase phase) private view returns (Round storage current) {
        current = _runs[run].round;
        require(round == current.number, WrongRound(round, current.number));
        require(current.phase == phase, WrongPhase(current.phase, phase));
    }

    function _running(uint32 run) private view returns (Run storage state) {
        state = _runs[run];
        require(state.round.phase != Phase.Unknown && state.round.phase != Phase.Ended, NotRunning(run));
    }

    function _requireAdminOf(uint32 run) private view {
        require(msg.sender == FEDERATION.owner(), Unauthorized(msg.sender));
        _running(run);
    }

    function _position(uint32 run, Federation.Role role) private view returns (uint256) {
        return FEDERATION.positionOf(run, role, msg.sender);
    }

    function _now() private view returns (uint40) {
        return block.timestamp.toUint40();
    }
}
