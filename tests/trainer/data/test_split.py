import numpy as np
import pytest

from fedseal.trainer.data.records import Records
from fedseal.trainer.data.split import holdout, partition, training_rows
from fedseal.trainer.errors import DataError


def numbered(labels):
    return Records(np.arange(len(labels), dtype=np.float32)[:, None], np.asarray(labels))


def rows_of(parts):
    return sorted(row for part in parts for row in part.raw()[:, 0].tolist())


@pytest.mark.parametrize("count", [0, 1, 2, 9, 301])
@pytest.mark.parametrize("fraction", [0, 0.2, 0.9])
def test_holdout_is_stratified_and_repeatable(count, fraction):
    records = numbered(np.random.default_rng(count).choice(3, count, p=[0.8, 0.15, 0.05]))
    train, held = holdout(records, fraction)
    assert len(train) == training_rows(count, fraction) >= min(count, 1)
    assert rows_of([train, held]) == list(range(count))
    assert rows_of([held]) == rows_of([holdout(records, fraction)[1]])
    expected = np.bincount(records.labels, minlength=3) * len(held) / max(count, 1)
    assert np.abs(np.bincount(held.labels, minlength=3) - expected).max() <= 1


def test_under_privacy_one_rows_label_moves_no_other_row():
    labels = np.arange(300) % 3
    neighbours = numbered(labels), numbered([2, *labels[1:]])

    def moved(is_private):
        first, second = (set(rows_of(holdout(each, 0.2, is_private)[:1])) for each in neighbours)
        return len(first ^ second)

    assert moved(is_private=True) == 0 and moved(is_private=False) > 20


@pytest.mark.parametrize("split", ["iid", "dirichlet:0.001", "dirichlet:5"])
@pytest.mark.parametrize("labels", [np.arange(12) % 2, np.linspace(0, 1, 50, dtype=np.float32)])
def test_partition_deals_every_row_once_and_leaves_no_site_empty(split, labels):
    sites = partition(numbered(labels), 10, split, np.random.default_rng(0))
    assert len(sites) == 10 and min(map(len, sites)) > 0
    assert rows_of(sites) == list(range(len(labels)))


def test_a_small_concentration_skews_the_labels():
    def largest_share(split):
        sites = partition(numbered(np.arange(5000) % 10), 5, split, np.random.default_rng(0))
        return np.mean([np.bincount(site.labels).max() / len(site) for site in sites])

    assert largest_share("iid") < 0.15 < 0.3 < largest_share("dirichlet:0.1")


@pytest.mark.parametrize(
    ("sites", "split"), [(5, "iid"), (2, "dirichlet"), (2, "dirichlet:0"), (2, "skew:1")]
)
def test_refuses(sites, split):
    with pytest.raises(DataError):
        partition(numbered([0, 1, 0, 1]), sites, split, np.random.default_rng(0))
