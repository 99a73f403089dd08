// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {SignedMath} from "@openzeppelin/contracts/utils/math/SignedMath.sol";
import {Federation} from "./Federation.sol";
import {Bitmap} from "./libraries/Bitmap.sol";
import {Shamir} from "./libraries/Shamir.sol";
import {Payloads} from "./Payloads.sol";
import {Rounds} from "./Rounds.sol";
import {
    AlreadyAnswered,
    DeadlinePassed,
    MAX_VALIDATORS,
    Parts,
    SharesDiffer,
    StillAwaited,
    Terms,
    WrongSize
} from "./Types.sol";

/// @dev A site posts all of a job's values in one transaction, which must stay under 16.7 M gas.
uint256 constant MAX_VALUES = 2048;

/// @title Explanations
/// @notice Averages the SHAP vectors that trainers post for one round's model.
/// @dev Values are fixed-point numbers with step 2^-20, as elements of a prime field. In a masked run each is
/// hidden by a uniform mask that is Shamir-shared among the validators, who open only the masks' weighted sum.
/// Two sums over one model with different sites would reveal a site by subtraction, so the first job that
/// closes on a model fixes its contributors. Jobs never touch the rounds.
contract Explanations {
    using Bitmap for uint256;
    using SafeCast for int256;
    using SafeCast for uint256;

    enum Stage {
        Unknown,
        Collect,
        Unmask,
        Done,
        Failed
    }

    enum Failure {
        TooFewContributors,
        TooFewRows,
        ContributorsDiffer,
        TooFewMaskShares,
        InconsistentMaskShares,
        MeanOutOfRange
    }

    struct Request {
        uint32 round;
        // One for each row and class, or for each class in an importance job.
        uint16 vectors;
        uint16 width;
        // The payload with the rows to explain, under the run key. Zero asks for importance instead.
        bytes32 instances;
        // The size of each site's payload of sealed mask shares.
        uint64 maskSize;
        // For instances: the model's output for each vector, to which base and values must add up.
        int32[] outputs;
    }

    struct Job {
        Request request;
        Stage stage;
        uint40 deadline;
        uint64 rows;
        uint64 weight;
        // Trainers while collecting, then validators.
        uint256 awaited;
        uint256 contributors;
        uint256 unmaskers;
        bytes32[MAX_VALIDATORS] shareHashes;
        // Four sums to a word, the first in the lowest bits.
        uint256[MAX_VALUES / 4] sums;
    }

    uint256 public constant MODULUS = 2 ** 64 - 59;
    /// @notice All validators' mask shares must fit the one transaction that settles a job.
    uint256 public constant MAX_SHARED_VALUES = 10_240;
    /// @dev Every value is below this in magnitude, so that no weighted sum wraps around the field.
    uint256 private constant VALUE_LIMIT = 2 ** 31;
    uint256 private constant VALUE_ONE = 2 ** 20;
    /// @dev Devices round differently: a vector may miss its output by (1 + |output|) / 256.
    uint256 private constant TOLERANCE_DIVISOR = 256;

    Federation public immutable FEDERATION;
    Payloads public immutable PAYLOADS;
    Rounds public immutable ROUNDS;

    mapping(uint32 run => uint32) public jobCount;
    mapping(uint32 run => uint256) public vectorsRequested;
    /// @notice The only trainers whose sum may be opened on this round's model, or zero if not yet fixed.
    mapping(uint32 run => mapping(uint32 round => uint256)) public contributorsOf;
    mapping(uint32 run => mapping(uint32 job => Job)) internal _jobs;

    event JobRequested(
        uint32 run, uint32 job, address requester, Request request, uint256 awaited, uint40 deadline
    );
    event VectorsPosted(uint32 run, uint32 job, uint256 trainer, bytes32 masks);
    event UnmaskingStarted(uint32 run, uint32 job, uint256 awaited, uint40 deadline);
    event MaskSharePosted(uint32 run, uint32 job, uint256 validator, bytes share, uint40 deadline);
    event JobFinished(uint32 run, uint32 job, int32[] mean);
    /// @param members The trainers or validators whose absence, or presence, failed the job.
    event JobFailed(uint32 run, uint32 job, Failure failure, uint256 members);

    error NothingToExplain(uint32 run, uint32 round);
    error BadJobSize(uint256 values, uint256 limit);
    error OverBudget(uint256 requested, uint256 left);
    error WrongStage(Stage current, Stage required);
    error NotAContributor(address trainer);
    error ValueOutOfRange(uint256 index);
    error NotAdditive(uint256 vector);

    constructor(Federation federation) {
        Parts memory parts = federation.parts();
        FEDERATION = federation;
        PAYLOADS = Payloads(parts.payloads);
        ROUNDS = Rounds(parts.rounds);
    }

    /// @notice Asks the trainers to explain a round's model. The admin, a trainer or a validator may.
    function request(uint32 run, Request calldata wanted) external returns (uint32 id) {
        // slither-disable-next-line unused-return (it reverts for anyone without a seat)
        if (msg.sender != FEDERATION.owner()) FEDERATION.seatsOf(run, msg.sender);
        require(
            wanted.round > 0 && ROUNDS.modelOf(run, wanted.round) != 0, NothingToExplain(run, wanted.round)
        );
        _checkSize(run, wanted);
        uint256 left = FEDERATION.termsOf(run).explanationBudget - vectorsRequested[run];
        require(wanted.vectors <= left, OverBudget(wanted.vectors, left));

        vectorsRequested[run] += wanted.vectors;
        id = ++jobCount[run];
        Job storage job = _jobs[run][id];
        job.request = wanted;
        job.stage = Stage.Collect;
        job.deadline = _after(ROUNDS.settingsOf(run).trainSeconds);
        uint256 settled = contributorsOf[run][wanted.round];
        // slither-disable-next-line unused-return (validators are awaited later)
        (uint256 present,) = ROUNDS.presentIn(run);
        job.awaited = settled == 0 ? present : settled;
        emit JobRequested(run, id, msg.sender, wanted, job.awaited, job.deadline);
    }

    /// @notice Adds the caller's vectors to the job's weighted sum.
    /// @param masks In a masked run, the payload with the sealed shares of the masks.
    function post(uint32 run, uint32 id, uint64[] calldata values, bytes32 masks) external {
        Job storage job = _at(run, id, Stage.Collect);
        uint256 trainer = _admit(run, job);
        Terms memory terms = FEDERATION.termsOf(run);
        require(values.length == _size(job), WrongSize(values.length, _size(job)));
        if (terms.maskedExplanations) PAYLOADS.requireHeld(masks, job.request.maskSize);
        else _checkRange(values);
        _checkAdditive(job.request, values);

        uint32 rows = FEDERATION.samplesOf(run)[trainer];
        job.rows += rows;
        job.contributors |= Bitmap.only(trainer);
        _accumulate(job, values, terms.weightedExplanations ? rows : 1);
        emit VectorsPosted(run, id, trainer, masks);
    }

    /// @notice Ends the collection, once every awaited trainer has posted or the deadline has passed.
    function close(uint32 run, uint32 id) external {
        Job storage job = _at(run, id, Stage.Collect);
        uint256 absent = _requireDue(job, job.contributors);
        Terms memory terms = FEDERATION.termsOf(run);
        uint256 settled = contributorsOf[run][job.request.round];
        if (settled != 0 && settled != job.contributors) {
            return _fail(run, id, Failure.ContributorsDiffer, settled ^ job.contributors);
        }
        if (job.contributors.count() < terms.minContributors) {
            return _fail(run, id, Failure.TooFewContributors, absent);
        }
        if (job.rows < terms.minPooledRows) return _fail(run, id, Failure.TooFewRows, absent);

        contributorsOf[run][job.request.round] = job.contributors;
        if (!terms.maskedExplanations) return _finish(run, id, new uint256[](_size(job)));
        job.stage = Stage.Unmask;
        job.deadline = _after(ROUNDS.settingsOf(run).trainSeconds);
        // slither-disable-next-line unused-return (the trainers have had their turn)
        (, job.awaited) = ROUNDS.presentIn(run);
        emit UnmaskingStarted(run, id, job.awaited, job.deadline);
    }

    /// @param share The caller's share of the contributors' weighted masks' sum.
    function postMaskShare(uint32 run, uint32 id, bytes calldata share) external {
        Job storage job = _at(run, id, Stage.Unmask);
        uint256 validator = FEDERATION.positionOf(run, Federation.Role.Validator, msg.sender);
        require(!job.unmaskers.has(validator), AlreadyAnswered(msg.sender));
        require(share.length == Shamir.WORD * _size(job), WrongSize(share.length, Shamir.WORD * _size(job)));

        job.unmaskers |= Bitmap.only(validator);
        job.shareHashes[validator] = keccak256(share);
        if (job.unmaskers.count() == FEDERATION.termsOf(run).threshold) {
            job.deadline = _after(ROUNDS.settingsOf(run).graceSeconds);
        }
        emit MaskSharePosted(run, id, validator, share, job.deadline);
    }

    /// @notice Removes the masks and publishes the mean. Anyone may call it.
    /// @param shares What every validator who answered posted, in roster order.
    function settle(uint32 run, uint32 id, bytes[] calldata shares) external {
        Job storage job = _at(run, id, Stage.Unmask);
        uint256 absent = _requireDue(job, job.unmaskers);
        uint256[] memory holders = job.unmaskers.list();
        uint256 threshold = FEDERATION.termsOf(run).threshold;
        if (holders.length < threshold) {
            require(block.timestamp > job.deadline, StillAwaited(absent, job.deadline));
            return _fail(run, id, Failure.TooFewMaskShares, absent);
        }
        require(shares.length == holders.length, WrongSize(shares.length, holders.length));
        for (uint256 i = 0; i < holders.length; ++i) {
            require(keccak256(shares[i]) == job.shareHashes[holders[i]], SharesDiffer(holders[i]));
        }
        (uint256[] memory masks, bool consistent) =
            Shamir.open(Shamir.quorumOf(holders, threshold, MODULUS), shares);
        if (consistent) _finish(run, id, masks);
        else _fail(run, id, Failure.InconsistentMaskShares, 0);
    }

    /// @dev The mean rounds to the nearest step, and halves round away from zero.
    function _finish(uint32 run, uint32 id, uint256[] memory masks) private {
        Job storage job = _jobs[run][id];
        uint256 weight = job.weight;
        bool signed = job.request.instances != 0;
        int32[] memory mean = new int32[](masks.length);
        for (uint256 i = 0; i < masks.length; ++i) {
            int256 sum =
                Shamir.centre(addmod(_lane(job.sums[i / 4], i % 4), MODULUS - masks[i], MODULUS), MODULUS);
            uint256 magnitude = (2 * SignedMath.abs(sum) + weight) / (2 * weight);
            if (magnitude >= VALUE_LIMIT || (sum < 0 && !signed)) {
                return _fail(run, id, Failure.MeanOutOfRange, 0);
            }
            mean[i] = (sum < 0 ? -magnitude.toInt256() : magnitude.toInt256()).toInt32();
        }
        job.stage = Stage.Done;
        emit JobFinished(run, id, mean);
    }

    function _fail(uint32 run, uint32 id, Failure failure, uint256 members) private {
        _jobs[run][id].stage = Stage.Failed;
        emit JobFailed(run, id, failure, members);
    }

    /// @dev Writes each word once. A Solidity `uint64[]` would write it for each of its four sums.
    function _accumulate(Job storage job, uint64[] calldata values, uint32 weight) private {
        job.weight += weight;
        // Indices are small, and a sum is below 2^97 before it is reduced.
        unchecked {
            for (uint256 first = 0; first < values.length; first += 4) {
                uint256 before = job.sums[first / 4];
                uint256 word = 0;
                for (uint256 lane = 0; lane < 4 && first + lane < values.length; ++lane) {
                    uint256 sum = _lane(before, lane) + uint256(weight) * values[first + lane];
                    word |= (sum % MODULUS) << (64 * lane);
                }
                job.sums[first / 4] = word;
            }
        }
    }

    function _lane(uint256 word, uint256 lane) private pure returns (uint256) {
        unchecked {
            return (word >> (64 * lane)) & type(uint64).max;
        }
    }

    function _admit(uint32 run, Job storage job) private view returns (uint256 trainer) {
        trainer = FEDERATION.positionOf(run, Federation.Role.Trainer, msg.sender);
        uint256 settled = contributorsOf[run][job.request.round];
        require(settled == 0 || settled.has(trainer), NotAContributor(msg.sender));
        require(!job.contributors.has(trainer), AlreadyAnswered(msg.sender));
        require(block.timestamp <= job.deadline, DeadlinePassed(block.timestamp, job.deadline));
    }

    function _checkSize(uint32 run, Request calldata wanted) private view {
        // slither-disable-next-line unused-return (only validators hold mask shares)
        (, uint256 validators) = FEDERATION.everyone(run);
        uint256 limit = Math.min(MAX_VALUES, MAX_SHARED_VALUES / validators.count());
        uint256 values = uint256(wanted.vectors) * wanted.width;
        require(values > 0 && values <= limit, BadJobSize(values, limit));
        uint256 outputs = wanted.instances == 0 ? 0 : wanted.vectors;
        require(wanted.outputs.length == outputs, WrongSize(wanted.outputs.length, outputs));
    }

    /// @dev Masks sum to zero over a vector, so this holds under them too. It catches bugs, not cheating.
    function _checkAdditive(Request storage wanted, uint64[] calldata values) private view {
        int32[] memory outputs = wanted.outputs;
        uint256 width = wanted.width;
        // At most MAX_VALUES numbers of 64 bits.
        unchecked {
            for (uint256 vector = 0; vector < outputs.length; ++vector) {
                uint256 sum = 0;
                for (uint256 i = vector * width; i < (vector + 1) * width; ++i) {
                    sum += values[i];
                }
                int256 output = outputs[vector];
                uint256 gap = SignedMath.abs(Shamir.centre(sum % MODULUS, MODULUS) - output);
                require(TOLERANCE_DIVISOR * gap <= VALUE_ONE + SignedMath.abs(output), NotAdditive(vector));
            }
        }
    }

    function _checkRange(uint64[] calldata values) private pure {
        for (uint256 i = 0; i < values.length; ++i) {
            require(
                SignedMath.abs(Shamir.centre(values[i] % MODULUS, MODULUS)) < VALUE_LIMIT, ValueOutOfRange(i)
            );
        }
    }

    function _requireDue(Job storage job, uint256 answered) private view returns (uint256 absent) {
        absent = job.awaited & ~answered;
        require(absent == 0 || block.timestamp > job.deadline, StillAwaited(absent, job.deadline));
    }

    function _at(uint32 run, uint32 id, Stage stage) private view returns (Job storage job) {
        job = _jobs[run][id];
        require(job.stage == stage, WrongStage(job.stage, stage));
    }

    function _size(Job storage job) private view returns (uint256) {
        return uint256(job.request.vectors) * job.request.width;
    }

    function _after(uint256 delay) private view returns (uint40) {
        return (block.timestamp + delay).toUint40();
    }
}
