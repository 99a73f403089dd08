"""Opens a round's sum again with the run key, and holds the model, the shares and the sketches against it."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...contracts.types import NO_DIGEST
from ...secagg import shamir
from ...secagg.encryption import CiphertextSum, Key, Scheme
from ...secagg.errors import SecaggError
from ...secagg.parameters import MODULUS, SKETCH_ROWS
from ...secagg.sketch import Sketcher
from ...secagg.submission import chunks_of
from ..ledger.state import Round, Run
from ..payloads.digest import digest_of
from ..payloads.store import PayloadMissing
from ..runs.opened import Fetch, OpenedRun, wrap_state
from .errors import Contradiction, require

# For each update, what each checker posted for it.
SketchShares = Mapping[int, Mapping[int, bytes]]


class Opening(NamedTuple):
    mean: np.ndarray
    # The key shares that opened it.
    shares: dict[int, Key]


def rederive(fetch: Fetch, opened: OpenedRun, run: Run, ended: Round, sketches: SketchShares) -> list[str]:
    """Returns remarks on what validators did wrong. Raises `PayloadMissing` if the sum can't be rebuilt."""
    scheme = opened.scheme(ended.number)
    total = _add_updates(fetch, scheme, run, ended)
    shares, lost = _key_shares(opened, ended)
    if total is None:
        require(ended.model is None, "an accepted update is no ciphertext, yet a model was made of it")
        return []
    ciphertext = np.array([total.chunk(index) for index in range(scheme.layout.chunks)])
    sketcher, claimed = (
        Sketcher(scheme, opened.sketch_seed(ended.challenge)),
        _summed_sketches(ended, sketches),
    )

    def sketch(key: Key) -> list[int]:
        return shamir.from_contract_words(sketcher.share(ciphertext, key), MODULUS).tolist()

    # The sketches were posted before any key share, so they say what each share must look like.
    doubtful = {
        validator
        for validator, share in shares.items()
        if sketch(share) != shamir.interpolate(claimed, MODULUS, at=validator + 1).tolist()
    }
    opening = _open(
        scheme, total, run, ended, dict(sorted(shares.items(), key=lambda item: item[0] in doubtful))
    )
    if opening is None and lost:
        raise next(iter(lost.values()))
    unreadable = ended.key_shares.keys() - shares.keys() - lost.keys()
    if opening is None:
        require(ended.model is None, "no subset of the key shares opens the sum, yet a model was made of it")
        return _remarks_on_shares(run, ended, doubtful | unreadable)

    if sketch(_key_at(opening, 0)) != shamir.interpolate(claimed, MODULUS).tolist():
        liars = [each for each in claimed if sketch(_key_at(opening, each + 1)) != claimed[each].tolist()]
        raise Contradiction(
            "the opened sum does not have the sketches on which its updates were accepted: "
            f"the sketch shares of {', '.join(run.validator_names(liars))} are wrong"
        )
    wrong = {each for each, share in shares.items() if not np.array_equal(share, _key_at(opening, each + 1))}
    remarks = _remarks_on_shares(run, ended, wrong | unreadable)
    state = opened.next_state(ended, opening.mean)
    model = digest_of(wrap_state(opened.run_key, state))
    opened.remember(model, state)
    dissenters = run.validator_names(validator for validator, vote in ended.votes.items() if vote != model)
    if ended.model is None:
        return [
            *remarks,
            f"{', '.join(dissenters)} voted it void, although the posted key shares open its sum.",
        ]
    require(
        ended.model == model,
        f"the sum gives model {model.hex()}, and {', '.join(dissenters)} voted in {ended.model.hex()}",
    )
    return [*remarks, *(f"{name} did not vote for the model that the sum gives." for name in dissenters)]


def _add_updates(fetch: Fetch, scheme: Scheme, run: Run, ended: Round) -> CiphertextSum | None:
    total = CiphertextSum(scheme.layout)
    for trainer in sorted(ended.summed):
        payload = fetch(ended.submitted[trainer], run.upload_size(ended.number))
        try:
            total.add(chunks_of(payload, scheme.layout, len(run.roster.validators)))
        except SecaggError:
            return None
    return total


def _key_shares(opened: OpenedRun, ended: Round) -> tuple[dict[int, Key], dict[int, PayloadMissing]]:
    """Those that can be read, and those that are no longer there."""
    shares, lost = {}, {}
    for validator, digest in ended.key_shares.items():
        try:
            with suppress(SecaggError):
                if digest != NO_DIGEST:
                    shares[validator] = opened.key_share(ended.number, digest)
        except PayloadMissing as missing:
            lost[validator] = missing
    return shares, lost


def _summed_sketches(ended: Round, sketches: SketchShares) -> dict[int, shamir.Elements]:
    """Each checker's share of the sum's sketch. The direction's row would need the model's code."""

    def summed(validator: int) -> shamir.Elements:
        rows = [
            np.frombuffer(sketches[each][validator], ">u8", SKETCH_ROWS) % MODULUS for each in ended.summed
        ]
        return shamir.combine(rows, [1] * len(rows), MODULUS)

    return {validator: summed(validator) for validator in ended.checks}


def _open(
    scheme: Scheme, total: CiphertextSum, run: Run, ended: Round, shares: dict[int, Key]
) -> Opening | None:
    for subset in map(dict, combinations(shares.items(), run.terms.threshold)):
        key = shamir.interpolate(subset, MODULUS).astype(np.int64)
        if (mean := scheme.open(total, key, run.total_weight(ended.summed), ended.norm_bound)) is not None:
            return Opening(mean, subset)
    return None


def _key_at(opening: Opening, x: int) -> Key:
    return shamir.interpolate(opening.shares, MODULUS, at=x).astype(np.int64)


def _remarks_on_shares(run: Run, ended: Round, validators: set[int]) -> list[str]:
    remarks = []
    for validator, name in zip(sorted(validators), run.validator_names(validators), strict=True):
        fault = (
            "gave no key share" if ended.key_shares[validator] == NO_DIGEST else "posted a wrong key share"
        )
        excuse = (
            ""
            if validator in ended.checks
            else " It had not checked the updates, so a trainer may be at fault."
        )
        remarks.append(f"{name} {fault}.{excuse}")
    return remarks
