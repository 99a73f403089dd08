"""Dividing records: into training and held-out rows, and among simulated sites."""

import math

import numpy as np

from ..errors import DataError
from .records import Records

_REGRESSION_STRATA = 10


def training_rows(count: int, fraction: float) -> int:
    """How many of `count` rows are left to train on, with `fraction` held out. Never none of some."""
    return max(count - round(count * fraction), min(count, 1))


def holdout(records: Records, fraction: float, is_private: bool = False) -> tuple[Records, Records]:
    """The training rows and the held-out rows: stratified, and the same for the same records.

    Under differential privacy it goes by position alone. In a stratified split, one row's label moves many
    other rows across, and the budget covers a change of one.
    """
    count = len(records)
    held = count - training_rows(count, fraction)
    # NumPy promises never to change RandomState's stream, so an upgrade can't move a row across.
    order = np.random.RandomState(0).permutation(count)
    if records.labels is not None and not is_private:
        order = order[np.argsort(records.labels[order], kind="stable")]
    is_held = np.zeros(count, bool)
    is_held[order[(2 * np.arange(held) + 1) * count // max(2 * held, 1)]] = True
    return records.take(np.flatnonzero(~is_held)), records.take(np.flatnonzero(is_held))


def partition(records: Records, sites: int, split: str, rng: np.random.Generator) -> list[Records]:
    """Deals the rows to sites, evenly ("iid") or with skewed labels ("dirichlet:A"). No site is empty."""
    if not 1 <= sites <= len(records):
        raise DataError(f"Can't split {len(records)} rows among {sites} sites. Use fewer sites or more rows.")
    if split == "iid":
        owners = rng.permutation(len(records)) % sites
    else:
        owners = _skewed_owners(_strata(records), sites, _concentration(split), rng)
    return [records.take(np.flatnonzero(owners == site)) for site in range(sites)]


def _concentration(split: str) -> float:
    name, _, number = split.partition(":")
    try:
        concentration = float(number)
    except ValueError:
        concentration = math.nan
    if name != "dirichlet" or not 0 < concentration <= 1e9:
        raise DataError(
            f"Unknown split {split!r}. Use iid, or dirichlet:A with A above 0, like dirichlet:0.5."
        )
    return concentration


def _strata(records: Records) -> np.ndarray:
    if records.labels is None:
        raise DataError("A Dirichlet split skews the labels, and these records have none. Use the iid split.")
    if records.labels.dtype.kind == "f":
        return records.labels.argsort().argsort() * _REGRESSION_STRATA // len(records)
    return records.labels


def _skewed_owners(
    strata: np.ndarray, sites: int, concentration: float, rng: np.random.Generator
) -> np.ndarray:
    owners = np.empty(len(strata), np.int64)
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        owners[rows] = rng.choice(sites, len(rows), p=rng.dirichlet(np.full(sites, concentration)))
    for empty in np.setdiff1d(np.arange(sites), owners):
        owners[rng.choice(np.flatnonzero(owners == np.bincount(owners).argmax()))] = empty
    return owners
