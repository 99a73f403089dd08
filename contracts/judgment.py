"""The contracts' arithmetic again, slow and obvious, so that an audit can re-derive what they decided.

Everything is in plain integers and the contracts' units. Members are their positions in the roster.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from eth_hash.auto import keccak

from .types import MAX_BOUND, RATE_ONE, SCORE_ONE, Finding, Terms, Verdict, positions

SKETCH_MODULUS = 281_474_976_694_273
SKETCH_ROWS = 64
MASK_MODULUS = 2**64 - 59
VALUE_LIMIT = 2**31
_SCALE = 2**41
_PROBE_NORM = 1024
_WORD = 8


class Reputation(NamedTuple):
    """A mean of a trainer's scores, in which each round weighs as much as its median score."""

    weighted_scores: int = 0
    weight: int = 0

    @property
    def value(self) -> int:
        return _towards_zero(self.weighted_scores, self.weight) if self.weight else 0


class Bound(NamedTuple):
    """A run starts at `Bound(terms.first_bound)`, and again after a new learning rate or epoch count."""

    value: int
    cap: int = 0


class Earnings(NamedTuple):
    trainers: dict[int, int]
    validators: dict[int, int]


# Shares


def open_shares(shares: Mapping[int, bytes], threshold: int, modulus: int) -> list[int] | None:
    """The centred secrets behind these validators' shares, or None if they lie on no common polynomial."""
    points = [(holder + 1, _words(shares[holder], modulus)) for holder in sorted(shares)]
    if any(_interpolate(points[:threshold], x, modulus) != words for x, words in points[threshold:]):
        return None
    return [_centre(secret, modulus) for secret in _interpolate(points[:threshold], 0, modulus)]


def _words(share: bytes, modulus: int) -> list[int]:
    return [int.from_bytes(share[at : at + _WORD]) % modulus for at in range(0, len(share), _WORD)]


def _interpolate(points: Sequence[tuple[int, list[int]]], x: int, modulus: int) -> list[int]:
    xs = [own for own, _ in points]
    weights = [
        math.prod((x - other) * pow(own - other, -1, modulus) for other in xs if other != own) % modulus
        for own in xs
    ]
    return [
        sum(weight * word for weight, word in zip(weights, row, strict=True)) % modulus
        for row in zip(*(words for _, words in points), strict=True)
    ]


# One update


def examine(shares: Mapping[int, bytes], threshold: int, bound: int, samples: int, largest: int) -> Finding:
    """The finding on one update, from what each checker posted for it, before direction is weighed.

    `samples` is the trainer's count, and `largest` the roster's largest.
    """
    missing = sum(not share for share in shares.values())
    if missing:
        return Finding(Verdict.MISSING, strike=missing >= max(2, threshold), score=0, norm=0)
    rows = open_shares(shares, threshold, SKETCH_MODULUS)
    if rows is None:
        return Finding(Verdict.INCONSISTENT, strike=False, score=0, norm=0)
    estimate = norm(rows, bound, samples, largest)
    if 2 * estimate > 3 * bound:
        return Finding(Verdict.OVERSIZED, strike=len(shares) > threshold, score=0, norm=estimate)
    score = cosine(rows) if len(rows) > SKETCH_ROWS else 0
    return Finding(Verdict.ACCEPTED, strike=False, score=score, norm=estimate)


def norm(rows: Sequence[int], bound: int, samples: int, largest: int) -> int:
    """The update's norm per unit of weight, in the bound's unit."""
    ceiling = 1 << (bound - 1).bit_length()
    return math.isqrt(128 * _energy(rows)) * ceiling * largest // (_SCALE * samples)


def cosine(rows: Sequence[int]) -> int:
    """The cosine between the update and the reference direction, in millionths."""
    length = math.isqrt(_energy(rows))
    if length == 0:
        return 0
    estimate = _towards_zero(4 * SCORE_ONE * rows[SKETCH_ROWS], _PROBE_NORM * length)
    return max(-SCORE_ONE, min(SCORE_ONE, estimate))


def _energy(rows: Sequence[int]) -> int:
    return sum(row * row for row in rows[:SKETCH_ROWS])


# One round


def weigh_direction(
    findings: Mapping[int, Finding], reputations: Mapping[int, Reputation]
) -> tuple[dict[int, Finding], dict[int, Reputation]]:
    """For a directed round: the findings with misdirected trainers left out, and the new reputations."""
    scored = accepted(findings)
    weight = max(0, median(findings[trainer].score for trainer in scored))
    judged, earned = dict(findings), dict(reputations)
    for trainer in scored:
        old = reputations.get(trainer, Reputation())
        earned[trainer] = Reputation(
            old.weighted_scores + weight * findings[trainer].score, old.weight + weight
        )
    typical = median(earned[trainer].value for trainer in scored)
    if 20 * typical >= SCORE_ONE:
        for trainer in scored:
            if earned[trainer].weight > 0 and 20 * earned[trainer].value < typical:
                judged[trainer] = findings[trainer]._replace(verdict=Verdict.MISDIRECTED)
    return judged, earned


def accepted(findings: Mapping[int, Finding]) -> list[int]:
    return sorted(trainer for trainer, finding in findings.items() if finding.verdict == Verdict.ACCEPTED)


def may_open(trainers: Collection[int], terms: Terms) -> bool:
    return len(trainers) >= terms.min_contributors and positions(terms.required_trainers) <= set(trainers)


def next_bound(bound: Bound, findings: Mapping[int, Finding], terms: Terms) -> Bound:
    """The bound after the check of any round but round 0."""
    trainers = accepted(findings)
    if not may_open(trainers, terms):
        return bound
    wanted = min(3 * median(findings[trainer].norm for trainer in trainers), MAX_BOUND)
    cap = bound.cap * terms.learning_rate_decay // RATE_ONE if bound.cap else wanted
    return Bound(value=max(terms.bound_floor, min(wanted, cap)), cap=max(terms.bound_floor, cap))


def sample(present: Collection[int], suspended: Collection[int], seed: bytes, terms: Terms) -> frozenset[int]:
    """The trainers of any round but round 0. `seed` is the last challenge, or at first the run's hash."""
    required = positions(terms.required_trainers)
    eligible = set(present) - (set(suspended) - required)
    if len(eligible) < terms.min_contributors:
        eligible = set(present)
    pool, drawn = sorted(eligible - required), set(required)
    while pool and len(drawn) < terms.sample_size:
        pick = int.from_bytes(keccak(seed + len(pool).to_bytes(32))) % len(pool)
        drawn.add(pool[pick])
        pool[pick] = pool[-1]
        pool.pop()
    return frozenset(drawn)


def rewards(
    budget: int,
    trainers: Collection[int],
    checkers: Collection[int],
    samples: Sequence[int],
    validators: int,
    validator_share: int,
) -> Earnings:
    """What a round pays its accepted trainers and its checkers. Round 0 pays nothing.

    `budget` is the pool over the rounds first planned, rounded down, or what is left of the pool if less.
    """
    for_validators = budget * validator_share // RATE_ONE
    for_trainers = budget - for_validators
    return Earnings(
        {trainer: for_trainers * samples[trainer] // sum(samples) for trainer in sorted(trainers)},
        dict.fromkeys(sorted(checkers), for_validators // validators),
    )


# One explanation job


def job_mean(
    vectors: Sequence[Sequence[int]], weights: Sequence[int], mask_sum: Sequence[int], signed: bool
) -> list[int] | None:
    """The mean of the posted vectors, or None if it is out of range. Halves round away from zero.

    `mask_sum` is the opened mask shares, or zeros in an open run. Only instance jobs are `signed`.
    """
    mean: list[int] = []
    for column, mask in zip(zip(*vectors, strict=True), mask_sum, strict=True):
        masked = sum(weight * value for weight, value in zip(weights, column, strict=True))
        total = _centre((masked - mask) % MASK_MODULUS, MASK_MODULUS)
        magnitude = (2 * abs(total) + sum(weights)) // (2 * sum(weights))
        if magnitude >= VALUE_LIMIT or (total < 0 and not signed):
            return None
        mean.append(-magnitude if total < 0 else magnitude)
    return mean


# Integers, as Solidity treats them


def median(values: Iterable[int]) -> int:
    ordered = sorted(values)
    return _towards_zero(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2], 2) if ordered else 0


def _towards_zero(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator) if numerator < 0 else numerator // denominator


def _centre(element: int, modulus: int) -> int:
    return element - modulus if element > modulus // 2 else element
