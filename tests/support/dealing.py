"""Terms, sketches and shares made up for tests, in plain integers."""

import math

from fedseal.contracts.judgment import SKETCH_ROWS
from fedseal.contracts.types import NORM_ONE, RATE_ONE, Terms

TERMS = Terms(
    manifest=b"\1" * 32,
    initial_model=b"\2" * 32,
    required_trainers=0,
    model_size=1000,
    update_size=6000,
    statistics_size=0,
    statistics_bound=0,
    first_bound=8 * NORM_ONE,
    bound_floor=NORM_ONE // 1024,
    learning_rate_decay=RATE_ONE,
    validator_share=RATE_ONE // 10,
    threshold=2,
    min_contributors=3,
    sample_size=4,
    strike_limit=2,
    suspension_rounds=2,
    directed=False,
    masked_explanations=True,
    weighted_explanations=True,
    min_pooled_rows=1,
    explanation_budget=10_000,
)


def deal(secrets, validators, threshold, modulus, rng):
    """One share of the secrets for each validator, as the contracts read it."""
    polynomials = [[secret, *(rng.randrange(modulus) for _ in range(threshold - 1))] for secret in secrets]
    return [
        b"".join(
            (sum(coefficient * x**power for power, coefficient in enumerate(terms)) % modulus).to_bytes(8)
            for terms in polynomials
        )
        for x in range(1, validators + 1)
    ]


def sketch_rows(norm, bound, weight, cosine, rng):
    """Projections that read as this norm per unit of weight and, unless it is None, this cosine."""
    rows = [rng.gauss(0, 1) for _ in range(SKETCH_ROWS)]
    length = norm * weight * 2**41 / 2 ** math.ceil(math.log2(bound)) / math.sqrt(128)
    scale = length / math.hypot(*rows)
    return [round(row * scale) for row in rows] + ([] if cosine is None else [round(256 * cosine * length)])
