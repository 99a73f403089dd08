"""What the contract's mean equals."""

import numpy as np
import pytest
from support.explaining import COST, EVEN, SKEWED, patients, study, with_base

from fedseal.contracts.types import Stage, Verdict
from fedseal.explainer.fixed_point import STEP, quantise
from fedseal.node.config.federation import FederationConfig
from fedseal.node.errors import ConfigError, NodeError
from fedseal.node.explaining.postings import site_vectors
from fedseal.node.explaining.subject import subject_of
from fedseal.trainer.data.records import concatenate

ROWS = patients(6, seed=99)


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    with study(tmp_path_factory.mktemp("skewed"), SKEWED, method="exact") as federation:
        federation.train()
        yield federation


def test_skewed_unequal_sites_give_pooled_shap(skewed):
    result = skewed.explain(ROWS)
    assert np.abs(with_base(result) - skewed.reference(ROWS)).max() < STEP
    assert (result.sites, result.absent) == (list(SKEWED), [])
    assert set(result.labels) == {"well", "ill"}
    with pytest.raises(ConfigError, match="masks each site"):
        site_vectors(skewed.link, skewed.run, skewed.last_job)


def test_importance_is_the_mean_over_every_sites_own_rows(skewed):
    result = skewed.importance()
    own = [np.abs(skewed.reference(rows, [name])[:, 1:]) for name, rows in skewed.sites.items()]
    assert result.labels == ["well", "ill"]
    assert np.abs(result.values - np.concatenate(own).mean(axis=0)).max() < STEP


def ask_with_own_vectors(federation, vectors):
    """Every site posts its entry of `vectors`, whose rows sum to zero."""
    for cues, own in zip(federation.cues.values(), vectors, strict=True):
        np.save(cues.path("own.npy"), own)
    try:
        count = vectors.shape[1]
        return with_base(federation.asker().instances(ROWS.raw()[:count], np.zeros(count), np.zeros(count)))
    finally:
        for cues in federation.cues.values():
            cues.take("own.npy")


def test_the_mean_matches_numpy_for_negative_tiny_and_huge_values(skewed):
    rng = np.random.default_rng(0)
    limits = np.array([1, 1, 3, 1000, 2**28])[:, None]
    vectors = rng.integers(-limits, limits, (len(SKEWED), 5, 5), endpoint=True)
    vectors[:, 0, :2] = [-1, -(2**31) + 9]
    vectors[:, :, -1] -= vectors.sum(axis=2)
    expected = np.average(vectors, axis=0, weights=[rows for rows, _ in SKEWED.values()])
    assert np.array_equal(quantise(ask_with_own_vectors(skewed, vectors)), np.rint(expected))


def test_garbage_that_adds_up_fails_the_job(skewed):
    vectors = np.zeros((len(SKEWED), 1, 5), np.int64)
    vectors[0, 0, :2] = [2**40, -(2**40)]
    with pytest.raises(NodeError, match="out of range"):
        ask_with_own_vectors(skewed, vectors)


def test_more_rows_than_one_job_holds_and_than_the_budget_allows(skewed):
    many, before = concatenate([ROWS] * 70), len(skewed.run.jobs)
    result = skewed.explain(many)
    assert len(skewed.run.jobs) == before + 2
    assert np.abs(with_base(result) - np.tile(skewed.reference(ROWS), (70, 1))).max() < STEP
    with pytest.raises(ConfigError, match="budget"):
        skewed.explain(concatenate([many, many]))
    assert len(skewed.link.read().run().jobs) == before + 2


def test_iid_sites_give_pooled_shap_in_the_units_of_a_large_target(tmp_path):
    with study(tmp_path, EVEN, COST, method="exact") as federation:
        federation.train()
        result, importance = federation.explain(ROWS), federation.importance()
        unit = subject_of(federation.predictor(), COST).unit
        own = [np.abs(federation.reference(rows, [name])[:, 1:]) for name, rows in federation.sites.items()]
        assert np.abs(with_base(result) - federation.reference(ROWS)).max() < unit * STEP
    assert result.labels == ["cost"] * len(ROWS) and result.output.min() > 100_000
    assert np.allclose(with_base(result).sum(axis=1), result.output, rtol=0, atol=5 * unit * STEP)
    assert np.abs(importance.values - np.concatenate(own).mean(axis=0)).max() < unit * STEP


def test_the_papers_open_unweighted_mean_shows_each_site_and_misses_pooled_shap(tmp_path):
    with study(tmp_path, SKEWED, method="exact", disclosure="open", mean="unweighted") as federation:
        federation.train()
        result = with_base(federation.explain(ROWS))
        posted = site_vectors(federation.link, federation.run, federation.last_job)
        own, pooled = [federation.reference(ROWS, [name]) for name in SKEWED], federation.reference(ROWS)
    assert list(posted) == list(SKEWED)
    assert np.abs(np.array(list(posted.values())) - own).max() < 1.5 * STEP  # the model's float32 adds some
    assert np.abs(result - np.mean(own, axis=0)).max() < 2 * STEP  # open values are rounded twice
    assert np.linalg.norm(result - pooled) > 0.05 * np.linalg.norm(pooled)


def test_a_validated_round_and_a_masked_job_on_ganache(ganache, tmp_path):
    chain = FederationConfig(rpc={"url": ganache.url})
    with study(tmp_path, dict(list(EVEN.items())[:3]), federation=chain, method="exact") as federation:
        federation.train()
        result = federation.explain(ROWS)
        assert np.abs(with_base(result) - federation.reference(ROWS)).max() < STEP
        assert [each.verdict for each in federation.run.rounds[1].findings.values()] == [Verdict.ACCEPTED] * 3
        assert federation.last_job.stage is Stage.DONE and len(federation.last_job.mask_shares) >= 2
