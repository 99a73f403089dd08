"""Writes the vectors for Solidity and its Python twin. In tests/: `python -m support.contract_vectors`."""

import json
import random
from pathlib import Path

from support.dealing import TERMS, deal, sketch_rows

from fedseal.contracts import judgment
from fedseal.contracts.judgment import MASK_MODULUS, SKETCH_MODULUS, Bound, Reputation
from fedseal.contracts.types import RATE_ONE, bitmap

PATH = Path(__file__).parents[2] / "contracts" / "test" / "vectors.json"

# For each round, who checks it and what each trainer sends: (norm over the bound, cosine) or a fault.
DIRECTED = [
    ([0, 1, 2], [(0.1, 0.4), (0.2, 0.3), (0.15, -0.4), (1.49, 0.5), (20, 0.5), "altered"]),
    ([0, 2], [(0.9, -0.1), (1.2, -0.2), (0.8, 0.1), "unfetched", "garbage", (0.7, -3.0)]),
    ([0, 1, 2], [(0.01, 0.2), "unsealed", (0.02, 0.05), (0.03, 3.0), (0, 0), (0.02, 0.3)]),
]
PLAIN = [
    ([0, 2, 3, 4], [(0.2, None), (1.51, None), "unreduced", (0.3, None)]),
    ([1, 2, 4], [(0.5, None), "garbage", "unfetched", (1e-5, None)]),
    ([0, 1, 2, 3, 4], [(1e-5, None), (1e-5, None), (1e-4, None), "altered"]),
]
UNANIMOUS = [([0, 1], [(1.0, None), (0.4, None), (0.6, None), (3, None)])]


def shares_of(update, checkers, terms, bound, weight, rng):
    norm, cosine = update if isinstance(update, tuple) else (0.25, 0.3 if terms.directed else None)
    rows = sketch_rows(norm * bound, bound, weight, cosine, rng)
    if update == "garbage":
        rows = [rng.randrange(SKETCH_MODULUS) for _ in rows]
    dealt = deal(rows, max(checkers) + 1, terms.threshold, SKETCH_MODULUS, rng)
    shares = {checker: dealt[checker] for checker in checkers}
    last = shares[checkers[-1]]
    if update == "altered":
        shares[checkers[-1]] = last[:-1] + bytes([last[-1] ^ 1])
    elif update == "unreduced":
        shares[checkers[-1]] = (int.from_bytes(last[:8]) + SKETCH_MODULUS).to_bytes(8) + last[8:]
    elif update == "unfetched":
        shares[checkers[0]] = b""
    elif update == "unsealed":
        shares = dict.fromkeys(checkers, b"")
    return shares


def run(script, samples, validators, terms, rng):
    pool = rng.randrange(10**18)
    bound, reputations, rounds = Bound(terms.first_bound), {}, []
    for checkers, updates in script:
        posted = [
            shares_of(update, checkers, terms, bound.value, own / max(samples), rng)
            for update, own in zip(updates, samples, strict=True)
        ]
        findings = {
            trainer: judgment.examine(shares, terms.threshold, bound.value, samples[trainer], max(samples))
            for trainer, shares in enumerate(posted)
        }
        if terms.directed:
            findings, reputations = judgment.weigh_direction(findings, reputations)
        bound = judgment.next_bound(bound, findings, terms)
        paid = judgment.rewards(
            pool // 10, judgment.accepted(findings), checkers, samples, validators, terms.validator_share
        )
        updates = [
            findings[trainer]._asdict()
            | {
                "reputation": reputations.get(trainer, Reputation()).value,
                "reward": paid.trainers.get(trainer, 0),
                "shares": ["0x" + share.hex() for share in shares.values()],
            }
            for trainer, shares in enumerate(posted)
        ]
        rounds.append(
            {
                "checkers": bitmap(checkers),
                "checkerReward": paid.validators[checkers[0]],
                "nextBound": bound.value,
                "updates": updates,
            }
        )
    return {
        "samples": samples,
        "validators": validators,
        "threshold": terms.threshold,
        "directed": terms.directed,
        "decay": terms.learning_rate_decay,
        "pool": pool,
        "rounds": rounds,
    }


def draw(trainers, size, rng):
    present, seed = rng.sample(range(128), trainers), rng.randbytes(32)
    drawn = judgment.sample(present, [], seed, TERMS._replace(sample_size=size))
    return {
        "present": hex(bitmap(present)),
        "size": size,
        "seed": "0x" + seed.hex(),
        "drawn": hex(bitmap(drawn)),
    }


def job(samples, weighted, rng):
    limit = judgment.VALUE_LIMIT - 1
    weights = samples if weighted else [1] * len(samples)
    plain = [
        [limit, -limit, site % 2, -(site % 2), rng.randint(-3, 3), rng.randint(-(2**20), 2**20)]
        for site in range(len(samples))
    ]
    plain = [[*values, -sum(values)] for values in plain]
    masks = [[rng.randrange(MASK_MODULUS) for _ in values[1:]] for values in plain]
    masks = [[*mask, -sum(mask)] for mask in masks]
    posted = [
        [(value + mask) % MASK_MODULUS for value, mask in zip(values, row, strict=True)]
        for values, row in zip(plain, masks, strict=True)
    ]
    total = [sum(map(int.__mul__, weights, column)) for column in zip(*masks, strict=True)]
    shares = deal(total, 3, 2, MASK_MODULUS, rng)
    opened = judgment.open_shares(dict(enumerate(shares)), 2, MASK_MODULUS)
    return {
        "samples": samples,
        "weighted": weighted,
        "posted": [[hex(value) for value in values] for values in posted],
        "shares": ["0x" + share.hex() for share in shares],
        "mean": judgment.job_mean(posted, weights, opened, signed=True),
    }


def render():
    rng = random.Random(1)
    directed = TERMS._replace(directed=True, learning_rate_decay=RATE_ONE * 9 // 10)
    vectors = {
        "runs": [
            run(DIRECTED, [100, 2000, 350, 999, 2000, 1234], 3, directed, rng),
            run(PLAIN, [2**24, 2**20, 2**22, 2**23], 5, TERMS._replace(threshold=3), rng),
            run(UNANIMOUS, [7, 7, 7, 7], 2, TERMS, rng),
        ],
        "draws": [draw(*sizes, rng) for sizes in [(128, 3), (128, 127), (10, 4), (5, 5), (4, 9)]],
        "jobs": [job([2**24, 2**24, 1, 77], True, rng), job([5, 50, 500, 5000], False, rng)],
    }
    return json.dumps(vectors, indent=1) + "\n"


if __name__ == "__main__":
    PATH.write_text(render(), encoding="utf-8")
