"""The client's fixed gas suffices on a real chain, at the limits. `pytest -s` prints what was used."""

import random
from dataclasses import replace

import numpy as np
import pytest
from support.bare_federation import DIGEST, SETTINGS, BareFederation
from support.dealing import TERMS, deal, sketch_rows

from fedseal.contracts import events, judgment
from fedseal.contracts.errors import Refused
from fedseal.contracts.judgment import MASK_MODULUS, SKETCH_MODULUS
from fedseal.contracts.types import (
    MAX_SAMPLES,
    NO_DIGEST,
    RATE_ONE,
    Outcome,
    Request,
    Scores,
    max_job_values,
    positions,
)
from fedseal.secagg import masks, shamir


@pytest.fixture
def start(devnet):
    started = []

    def federation(samples, validators, **terms):
        terms = {"threshold": validators // 2 + 1, "sample_size": len(samples)} | terms
        started.append(BareFederation(devnet.url, samples, validators, TERMS._replace(**terms)))
        return started[0]

    yield federation
    for name, uses in started[0].gas.items():
        used, given = max(uses, key=lambda use: use[0] / use[1])
        print(f"\n{name}: {min(uses)[0]:,} to {max(uses)[0]:,}; at worst {used:,} of {given:,}", end="")


def sketches(chain, trainers, norms):
    """Each validator's share of each update, with cosines that fall along the roster."""
    rng, terms, samples = random.Random(1), chain.terms, chain.roster.samples
    bound = chain.last(events.RoundStarted).bound
    return [
        deal(
            sketch_rows(
                norm * bound,
                bound,
                samples[trainer] / max(samples),
                0.9 - trainer / 140 if terms.directed else None,
                rng,
            ),
            len(chain.validators),
            terms.threshold,
            SKETCH_MODULUS,
            rng,
        )
        for trainer, norm in zip(trainers, norms, strict=True)
    ]


def sampled(chain):
    return sorted(positions(chain.last(events.RoundStarted).sampled))


@pytest.mark.parametrize(
    ("trainers", "validators", "threshold"), [(4, 3, 2), (4, 1, 1), (128, 3, 2), (15, 15, 15), (128, 15, 8)]
)
def test_every_way_to_end_a_round(start, trainers, validators, threshold):
    samples = [MAX_SAMPLES - 1000 * trainer for trainer in range(trainers)]
    terms = {"directed": True, "required_trainers": 1, "strike_limit": 1, "suspension_rounds": 0}
    chain = start(samples, validators, threshold=threshold, learning_rate_decay=RATE_ONE - 1, **terms)
    everyone, falling = range(trainers), np.linspace(1, 0.5, trainers)

    # The dearest judgment: first rewards and reputations for all but one, and then the next round's start.
    chain.train(1, everyone)
    shares = sketches(chain, everyone, [9, *falling[1:]])
    chain.check(1, shares)
    bound = chain.terms.first_bound
    findings = {
        trainer: judgment.examine(dict(enumerate(update)), threshold, bound, samples[trainer], samples[0])
        for trainer, update in enumerate(shares)
    }
    judged = {event.trainer: event.finding for event in chain.all(events.UpdateJudged)}
    assert judged == judgment.weigh_direction(findings, {})[0]

    chain.train(2, everyone)
    chain.check(2, sketches(chain, everyone, falling))
    chain.open(2)
    chain.send(chain.sites[1], chain.calls.report_scores(2, Scores(2**32 - 1, -1, -1, -1, -1)))

    chain.train(3, everyone)
    chain.check(3, [[b""] * validators] * trainers)

    chain.send(chain.sites[-1], chain.calls.decline(4))
    chain.wait(SETTINGS.train_seconds + 1)
    chain.train(4, [])
    chain.send(chain.sites[-1], chain.calls.check_out())

    assert [event.outcome for event in chain.all(events.RoundEnded)] == [
        Outcome.REQUIRED_SITE_MISSING,
        Outcome.UPDATED,
        Outcome.TOO_FEW_ACCEPTED,
        Outcome.TOO_FEW_SUBMITTED,
    ]
    assert len(chain.all(events.TrainerSuspended, round=4)) == trainers - 1


def test_the_largest_draw_with_suspensions_matches_the_twin(start):
    chain = start([10] * 128, 3, sample_size=120, required_trainers=1 << 127, strike_limit=1)
    first = sampled(chain)
    assert first == sorted(
        judgment.sample(range(128), [], chain.last(events.RunProposed).run_hash, chain.terms)
    )

    chain.train(1, first)
    shares = sketches(chain, first, [9] * 5 + [1] * 115)
    chain.check(1, shares)
    chain.open(1)
    seed = chain.last(events.TrainingClosed).challenge
    assert sampled(chain) == sorted(judgment.sample(range(128), first[:5], seed, chain.terms))


def test_the_last_vote_completes_the_run(start):
    chain = start([10] * 15, 15, threshold=15)
    chain.send(chain.admin, chain.contracts.configure(1, SETTINGS._replace(rounds=1)))
    chain.train(1, range(15))
    chain.check(1, sketches(chain, range(15), [1] * 15))
    chain.open(1)
    chain.send(chain.admin, chain.contracts.claim(chain.admin.address))
    earned = sum(event.amount for event in chain.all(events.Earned))
    assert chain.last(events.Claimed).amount == 10**18 - earned


def test_too_little_gas_fails_this_harness(start):
    chain = start([10] * 4, 3)
    submission = chain.calls.submit(1, DIGEST, TERMS.update_size)
    with pytest.raises(Refused, match="gas"):
        chain.send(chain.sites[0], replace(submission, gas=40_000))
    with pytest.raises(Refused, match="The size is 1, and must be 6000"):
        chain.send(chain.sites[0], chain.calls.submit(1, DIGEST, 1))


@pytest.mark.parametrize(
    ("validators", "width", "masked"),
    [(3, 16, True), (3, 1, True), (5, 16, True), (5, 2, True), (15, 11, True), (3, 16, False), (3, 1, False)],
)
def test_the_largest_job_has_numpys_mean(start, validators, width, masked):
    samples = [MAX_SAMPLES // 3**site + 1 * (site > 0) for site in range(max(4, validators))]
    chain = start(samples, validators, masked_explanations=masked)
    chain.train(1, range(len(samples)))
    chain.check(1, sketches(chain, range(len(samples)), [0.5] * len(samples)))
    chain.open(1)

    rng, vectors = np.random.default_rng(1), max_job_values(validators) // width
    assert vectors * width == max_job_values(validators)
    magnitudes = 2 ** rng.integers(1, 27, (vectors, width))
    values = rng.integers(-magnitudes, magnitudes, (len(samples), vectors, width))
    outputs = values[0].sum(axis=1)
    values[:, :, 0] += outputs - values.sum(axis=2)
    request = Request(1, vectors, width, DIGEST, 100, outputs.tolist())
    chain.send(chain.admin, chain.contracts.request_job(1, request))

    dealt = []
    for site, own in zip(chain.sites, values, strict=True):
        mask = masks.draw_masks(vectors, width, zero_sum=True)
        dealt.append(shamir.split(mask.ravel(), validators, chain.terms.threshold, MASK_MODULUS))
        posted = masks.apply(own, mask) if masked else masks.to_field(own)
        chain.send(site, chain.calls.post_vectors(1, posted, DIGEST if masked else NO_DIGEST))
    chain.send(chain.admin, chain.calls.close_job(1, vectors * width))
    if masked:
        shares = [masks.weighted_share_sum(held, samples) for held in zip(*dealt, strict=True)]
        for validator, share in zip(chain.validators, shares, strict=True):
            chain.send(validator, chain.calls.post_mask_share(1, share))
        chain.send(chain.admin, chain.calls.settle_job(1, shares))

    expected = np.average(values, axis=0, weights=samples).ravel()
    np.testing.assert_allclose(chain.last(events.JobFinished).mean, expected, rtol=0, atol=0.5 + 1e-6)
