"""From run.toml to a run on the chain."""

import math
from dataclasses import dataclass

import numpy as np

from ...contracts.client import run_hash
from ...contracts.types import RATE_ONE, Roster, Settings, Terms, bitmap
from ...secagg.layout import Layout, submission_size
from ...secagg.sealing import new_run_key
from ...trainer.state import GlobalState
from ..chain.patience import Outage
from ..config.federation import to_wei
from ..config.run import RunConfig
from ..errors import ConfigError
from ..ledger.state import Run
from ..link import Link, transact
from ..payloads.calldata import check_fits_in_calldata
from ..payloads.digest import digest_of
from ..runs.manifest import write_manifest
from ..runs.opened import wrap_state
from ..site.keystore import Identity
from .members import require_admin
from .start import Start
from .units import to_bound, to_rate

# A model that starts at zero still needs room to move.
LEAST_FIRST_NORM = 1.0


@dataclass(frozen=True)
class Proposal:
    terms: Terms
    roster: Roster
    settings: Settings
    pool: int
    # The hash that the run will have, if it is the federation's next.
    hash: bytes
    manifest: bytes
    initial_model: bytes


def draft(link: Link, admin: Identity, config: RunConfig, start: Start) -> Proposal:
    ledger = link.read()
    require_admin(ledger, admin)
    check_roster(config)
    roster = Roster(
        trainers=[ledger.member(name).account for name in config.roster.trainers],
        samples=list(config.roster.trainers.values()),
        validators=[ledger.member(name).account for name in config.roster.validators],
        auditors=[ledger.member(name).account for name in config.roster.auditors],
    )
    readers = {
        account: ledger.members[account].box_key
        for account in (*roster.trainers, *roster.validators, *roster.auditors)
    }
    run_key = new_run_key()
    manifest = write_manifest(start.contents, run_key, readers | {admin.account: admin.box_key})
    model = wrap_state(run_key, start.state)
    terms = _terms(config, start, digest_of(manifest), model)
    if link.invite.s3 is None:
        check_fits_in_calldata(max(terms.update_size, terms.model_size, len(manifest)))

    training, deadlines = config.training, config.deadlines
    settings = Settings(
        training.rounds, training.epochs, to_rate(training.learning_rate), deadlines.train, deadlines.grace
    )
    expected = run_hash(link.invite.chain_id, link.invite.federation, len(ledger.runs) + 1, terms, roster)
    return Proposal(terms, roster, settings, to_wei(config.rewards.pool), expected, manifest, model)


def propose(link: Link, admin: Identity, proposal: Proposal) -> Run:
    chunks = [
        chunk
        for payload in (proposal.manifest, proposal.initial_model)
        for chunk in link.store.stage(payload)[1]
    ]
    call = link.contracts.propose_run(proposal.terms, proposal.roster, proposal.settings, proposal.pool)
    transact(link.sender(admin.private_key), [*chunks, call])

    def find() -> Run:
        for run in link.read().runs.values():
            if run.terms.manifest == proposal.terms.manifest:
                return run
        raise Outage("The run was proposed, but the RPC doesn't show it yet. See `fedseal status`.")

    return link.rpc.patience.persist(find)


def check_roster(config: RunConfig) -> None:
    """What the contract would refuse, said before any work and in the words of run.toml."""
    roster, least = config.roster, config.privacy.min_contributors
    if not roster.trainers or not roster.validators:
        raise ConfigError(
            "run.toml's [roster] needs `trainers = { NAME = ROWS, ... }` and `validators = [NAME, ...]`."
        )
    if (sampled := _sample_size(config)) < least:
        raise ConfigError(
            f"A round would sample {sampled} of {len(roster.trainers)} trainers, and no sum of fewer than "
            f"{least} updates is opened. Add sites, raise training.fraction, or lower "
            "privacy.min_contributors knowingly: in a sum of two, each site can work out the other's update."
        )
    if not len(roster.validators) // 2 < _threshold(config) <= len(roster.validators):
        raise ConfigError(f"roster.threshold must be a majority of the {len(roster.validators)} validators.")
    if strangers := sorted(set(roster.required_sites) - roster.trainers.keys()):
        raise ConfigError(
            f"roster.required_sites names {strangers[0]!r}, who is no trainer. Add or remove it."
        )
    if len(set(roster.required_sites)) > sampled:
        raise ConfigError(
            f"A round samples {sampled} trainers, fewer than are required. Raise training.fraction."
        )


def _terms(config: RunConfig, start: Start, manifest: bytes, model: bytes) -> Terms:
    state, validators, jobs = start.state, len(config.roster.validators), config.explanations
    statistics_size, statistics_bound = (
        _statistics_terms(state, validators) if start.needs_statistics else (0, 0)
    )
    layout = Layout(len(state.weights))
    floor = to_bound(config.validation.bound_floor * layout.inflation)
    first_norm = max(LEAST_FIRST_NORM, float(np.linalg.norm(state.weights.astype(np.float64))))
    names = list(config.roster.trainers)
    return Terms(
        manifest=manifest,
        initial_model=digest_of(model),
        required_trainers=bitmap(names.index(name) for name in config.roster.required_sites),
        model_size=len(model),
        update_size=submission_size(layout, validators),
        statistics_size=statistics_size,
        statistics_bound=statistics_bound,
        first_bound=max(floor, to_bound(first_norm * layout.inflation)),
        bound_floor=floor,
        learning_rate_decay=to_rate(config.training.learning_rate_decay),
        validator_share=round(config.rewards.validator_share * RATE_ONE),
        threshold=_threshold(config),
        min_contributors=config.privacy.min_contributors,
        sample_size=_sample_size(config),
        strike_limit=config.validation.strike_limit,
        suspension_rounds=config.validation.suspension_rounds,
        directed=len(start.contents.reference_labels) > 0,
        masked_explanations=jobs.disclosure == "masked",
        weighted_explanations=jobs.mean == "weighted",
        min_pooled_rows=jobs.min_pooled_rows,
        explanation_budget=0 if config.privacy.differential else jobs.budget,
    )


def _statistics_terms(state: GlobalState, validators: int) -> tuple[int, int]:
    """Each statistic lies in [-1, 1], so an honest vector is never clipped."""
    layout = Layout(len(state.statistics))
    return submission_size(layout, validators), to_bound(1.01 * math.sqrt(layout.length) * layout.inflation)


def _sample_size(config: RunConfig) -> int:
    return max(1, round(config.training.fraction * len(config.roster.trainers)))


def _threshold(config: RunConfig) -> int:
    return config.roster.threshold or len(config.roster.validators) // 2 + 1
