// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {SignedMath} from "@openzeppelin/contracts/utils/math/SignedMath.sol";
import {Federation} from "./Federation.sol";
import {Bitmap} from "./libraries/Bitmap.sol";
import {Median} from "./libraries/Median.sol";
import {Shamir} from "./libraries/Shamir.sol";
import {Sketch} from "./libraries/Sketch.sol";
import {Rounds} from "./Rounds.sol";
import {
    AlreadyAnswered,
    MAX_TRAINERS,
    MAX_VALIDATORS,
    SharesDiffer,
    StillAwaited,
    Terms,
    Unauthorized,
    WrongRound,
    WrongSize
} from "./Types.sol";

/// @title Checks
/// @notice Judges each encrypted update from the validators' shares of its sketch.
/// @dev Shares are emitted and only their hashes stored. `judge` takes them again as calldata, a few updates
/// at a time if need be. A bad dealer looks like a bad validator, so a refusal counts a strike only when no
/// single validator could have caused it.
contract Checks {
    using Bitmap for uint256;
    using SafeCast for int256;
    using SafeCast for uint256;

    enum Verdict {
        Accepted,
        // A validator could not fetch the update, or unseal its share of the key.
        Missing,
        // The validators' shares lie on no common polynomial.
        Inconsistent,
        // Too large, or garbage.
        Oversized,
        // Within the bound, but from a trainer whose updates do not follow the reference direction.
        Misdirected
    }

    struct Result {
        uint256 accepted;
        uint256 struck;
        uint256 awaited;
        uint256 checkers;
        uint256 medianNorm;
    }

    struct Finding {
        Verdict verdict;
        bool strike;
        int32 score;
        uint128 norm;
    }

    /// @notice A mean of a trainer's scores, in which each round weighs as much as its median score. The
    /// signal fades as the model converges, and late rounds must not wash out what early ones showed.
    struct Reputation {
        int128 weightedScores;
        int128 weight;
    }

    /// @notice A trainer scales its update by samples / largest.
    struct Weight {
        uint256 samples;
        uint256 largest;
    }

    struct Check {
        uint32 round;
        uint8 threshold;
        bool directed;
        uint64 bound;
        // Set once the threshold has answered.
        uint40 deadline;
        uint256 submitted;
        uint256 unjudged;
        uint256 awaited;
        uint256 checkers;
        bytes32[MAX_TRAINERS][MAX_VALIDATORS] shareHashes;
        Finding[MAX_TRAINERS] findings;
        Reputation[MAX_TRAINERS] reputations;
    }

    /// @dev Below this median reputation the signal is too weak to leave anyone out.
    int256 private constant MIN_MEDIAN_REPUTATION = Sketch.SCORE_ONE / 20;
    /// @dev A trainer is left out below the median reputation divided by this.
    int256 private constant REPUTATION_DIVISOR = 20;

    Federation public immutable FEDERATION;
    Rounds public immutable ROUNDS;

    mapping(uint32 run => Check) internal _checks;

    /// @param deadline Zero until the threshold has answered.
    event CheckPosted(uint32 run, uint32 round, uint256 validator, bytes[] shares, uint40 deadline);
    event UpdateJudged(uint32 run, uint32 round, uint256 trainer, Finding finding, int256 reputation);
    event JudgmentAdvanced(uint32 run, uint32 round, uint256 unjudged);

    error NotChecking(uint32 run);
    error JudgmentStarted();

    constructor(Federation federation) {
        FEDERATION = federation;
        ROUNDS = Rounds(federation.parts().rounds);
    }

    function begin(uint32 run, uint32 round, uint256 submitted, uint256 awaited, uint64 bound) external {
        require(msg.sender == address(ROUNDS), Unauthorized(msg.sender));
        Terms memory terms = FEDERATION.termsOf(run);
        Check storage check = _checks[run];
        check.round = round;
        check.threshold = terms.threshold;
        check.directed = terms.directed && round > 0;
        check.bound = bound;
        check.deadline = 0;
        (check.submitted, check.unjudged) = (submitted, submitted);
        (check.awaited, check.checkers) = (awaited, 0);
    }

    /// @param shares One for each submitted update, in roster order. An empty one says "missing".
    function post(uint32 run, uint32 round, bytes[] calldata shares) external {
        Check storage check = _current(run, round);
        uint256 validator = FEDERATION.positionOf(run, Federation.Role.Validator, msg.sender);
        require(!check.checkers.has(validator), AlreadyAnswered(msg.sender));
        require(check.unjudged == check.submitted, JudgmentStarted());
        _storeHashes(check, validator, shares);

        check.checkers |= Bitmap.only(validator);
        if (check.checkers.count() == check.threshold) {
            check.deadline = (block.timestamp + ROUNDS.settingsOf(run).graceSeconds).toUint40();
        }
        emit CheckPosted(run, round, validator, shares, check.deadline);
    }

    /// @notice Judges the next updates, and concludes the check with the last. Anyone may call it, once the
    /// threshold has answered and either all awaited validators have too or their grace has passed.
    /// @param shares For each of the next updates, what every validator who answered posted, in roster order.
    function judge(uint32 run, uint32 round, bytes[][] calldata shares) external {
        Check storage check = _current(run, round);
        uint256 late = check.awaited & ~check.checkers;
        require(
            check.deadline != 0 && (late == 0 || block.timestamp > check.deadline),
            StillAwaited(late, check.deadline)
        );
        uint256[] memory trainers = check.unjudged.list();
        require(
            shares.length > 0 && shares.length <= trainers.length, WrongSize(shares.length, trainers.length)
        );

        Shamir.Quorum memory quorum = Shamir.quorumOf(check.checkers.list(), check.threshold, Sketch.MODULUS);
        Weight[] memory weights = _weights(run, trainers);
        for (uint256 i = 0; i < shares.length; ++i) {
            check.findings[trainers[i]] = _examine(check, quorum, trainers[i], shares[i], weights[i]);
            check.unjudged &= ~Bitmap.only(trainers[i]);
        }
        emit JudgmentAdvanced(run, round, check.unjudged);
        if (check.unjudged == 0) _conclude(run, check);
    }

    function _storeHashes(Check storage check, uint256 validator, bytes[] calldata shares) private {
        uint256[] memory trainers = check.submitted.list();
        require(shares.length == trainers.length, WrongSize(shares.length, trainers.length));
        uint256 size = Shamir.WORD * (check.directed ? Sketch.ROWS + 1 : Sketch.ROWS);
        for (uint256 i = 0; i < shares.length; ++i) {
            require(shares[i].length == 0 || shares[i].length == size, WrongSize(shares[i].length, size));
            check.shareHashes[validator][trainers[i]] = keccak256(shares[i]);
        }
    }

    function _examine(
        Check storage check,
        Shamir.Quorum memory quorum,
        uint256 trainer,
        bytes[] calldata shares,
        Weight memory weight
    ) private view returns (Finding memory finding) {
        uint256 missing = _countMissing(check, trainer, shares, quorum.holders);
        // One "missing" is enough: each validator who checked must be able to help open the sum.
        if (missing > 0) {
            (finding.verdict, finding.strike) = (Verdict.Missing, missing > 1 && missing >= check.threshold);
            return finding;
        }
        (uint256[] memory rows, bool consistent) = Shamir.open(quorum, shares);
        if (!consistent) {
            finding.verdict = Verdict.Inconsistent;
            return finding;
        }
        uint256 energy = Sketch.energy(rows);
        finding.norm = Sketch.norm(energy, check.bound, weight.samples, weight.largest).toUint128();
        if (!Sketch.isWithin(finding.norm, check.bound)) {
            // With no share to spare, any one validator could have chosen the rows.
            (finding.verdict, finding.strike) = (Verdict.Oversized, shares.length > check.threshold);
        } else if (check.directed) {
            finding.score = Sketch.cosine(rows, energy).toInt32();
        }
    }

    /// @dev Also makes sure that these are the shares that were posted.
    function _countMissing(
        Check storage check,
        uint256 trainer,
        bytes[] calldata shares,
        uint256[] memory holders
    ) private view returns (uint256 missing) {
        require(shares.length == holders.length, WrongSize(shares.length, holders.length));
        for (uint256 i = 0; i < holders.length; ++i) {
            require(keccak256(shares[i]) == check.shareHashes[holders[i]][trainer], SharesDiffer(holders[i]));
            if (shares[i].length == 0) ++missing;
        }
    }

    function _conclude(uint32 run, Check storage check) private {
        if (check.directed) _leaveOutMisdirected(check);

        uint256 struck = 0;
        uint256[] memory trainers = check.submitted.list();
        for (uint256 i = 0; i < trainers.length; ++i) {
            Finding memory finding = check.findings[trainers[i]];
            if (finding.strike) struck |= Bitmap.only(trainers[i]);
            emit UpdateJudged(run, check.round, trainers[i], finding, _reputation(check, trainers[i]));
        }

        uint256 accepted = _accepted(check);
        trainers = accepted.list();
        int256[] memory norms = new int256[](trainers.length);
        for (uint256 i = 0; i < trainers.length; ++i) {
            norms[i] = uint256(check.findings[trainers[i]].norm).toInt256();
        }
        ROUNDS.concludeCheck(
            run,
            check.round,
            Result({
                accepted: accepted,
                struck: struck,
                awaited: check.awaited,
                checkers: check.checkers,
                medianNorm: Median.median(norms).toUint256()
            })
        );
    }

    /// @dev Those left out get no strike: a suspended trainer would not be scored, and could never recover.
    function _leaveOutMisdirected(Check storage check) private {
        uint256[] memory trainers = _accepted(check).list();
        int256[] memory values = new int256[](trainers.length);
        for (uint256 i = 0; i < trainers.length; ++i) {
            values[i] = check.findings[trainers[i]].score;
        }
        int128 weight = SignedMath.max(0, Median.median(values)).toInt128();

        for (uint256 i = 0; i < trainers.length; ++i) {
            Reputation storage reputation = check.reputations[trainers[i]];
            reputation.weightedScores += weight * check.findings[trainers[i]].score;
            reputation.weight += weight;
            values[i] = _reputation(check, trainers[i]);
        }
        int256 median = Median.median(values);
        if (median < MIN_MEDIAN_REPUTATION) return;

        for (uint256 i = 0; i < trainers.length; ++i) {
            // A trainer first scored in rounds without signal has no reputation yet, rather than a bad one.
            if (
                check.reputations[trainers[i]].weight > 0
                    && REPUTATION_DIVISOR * _reputation(check, trainers[i]) < median
            ) {
                check.findings[trainers[i]].verdict = Verdict.Misdirected;
            }
        }
    }

    function _reputation(Check storage check, uint256 trainer) private view returns (int256) {
        if (!check.directed) return 0;
        Reputation memory reputation = check.reputations[trainer];
        return reputation.weight == 0 ? int256(0) : reputation.weightedScores / reputation.weight;
    }

    function _accepted(Check storage check) private view returns (uint256 accepted) {
        uint256[] memory trainers = check.submitted.list();
        for (uint256 i = 0; i < trainers.length; ++i) {
            if (check.findings[trainers[i]].verdict == Verdict.Accepted) {
                accepted |= Bitmap.only(trainers[i]);
            }
        }
    }

    function _current(uint32 run, uint32 round) private view returns (Check storage check) {
        check = _checks[run];
        require(ROUNDS.phaseOf(run) == Rounds.Phase.Check, NotChecking(run));
        require(round == check.round, WrongRound(round, check.round));
    }

    function _weights(uint32 run, uint256[] memory trainers) private view returns (Weight[] memory weights) {
        uint32[] memory samples = FEDERATION.samplesOf(run);
        uint256 largest = 0;
        for (uint256 i = 0; i < samples.length; ++i) {
            largest = Math.max(largest, samples[i]);
        }
        weights = new Weight[](trainers.length);
        for (uint256 i = 0; i < trainers.length; ++i) {
            weights[i] = Weight({samples: samples[trainers[i]], largest: largest});
        }
    }
}
