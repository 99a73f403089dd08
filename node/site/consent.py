"""What a run asks of a site, for whoever must sign it off."""

from dataclasses import dataclass

from ...contracts.types import RATE_ONE
from ..config.federation import WEI_PER_ETHER
from ..ledger.state import Ledger, Run
from ..runs.opened import OpenedRun


@dataclass(frozen=True)
class Review:
    run: int
    hash: str
    # Each section's title and lines.
    sections: dict[str, list[str]]
    code: str


def review(ledger: Ledger, run: Run, opened: OpenedRun, account: str) -> Review:
    sections = {
        "Roster": _roster(run, account),
        "Data read": _data(opened),
        "Training": _training(run, opened),
        "Who sees what": _visibility(ledger, run, opened),
        "Trust": _trust(run, opened),
    }
    return Review(run.id, run.hash.hex(), sections, opened.spec.code)


def _roster(run: Run, own_account: str) -> list[str]:
    roster, lines = run.roster, []
    samples = dict(zip(roster.trainers, roster.samples, strict=True))
    for account, member in run.members.items():
        roles = [f"trains on {samples[account]:,} rows"] if account in samples else []
        roles += ["validates"] * (account in roster.validators) + ["audits"] * (account in roster.auditors)
        lines.append(
            f"{member.name} ({account}){', this site,' * (account == own_account)} {' and '.join(roles)}"
        )
    return [*lines, "The admin admits these names. Confirm each address with its owner."]


def _data(opened: OpenedRun) -> list[str]:
    schema = opened.spec.data_schema
    if schema.kind == "table":
        return [f"Columns: {', '.join(schema.feature_names)}", f"Target: {schema.target.name}"]
    return [f"Each {schema.kind} of shape {schema.raw_shape}, and its label"]


def _training(run: Run, opened: OpenedRun) -> list[str]:
    spec, settings = opened.spec, run.settings
    lines = [
        f"{spec.training.algorithm}, {settings.rounds} rounds of {settings.epochs} epochs, learning rate "
        f"{settings.learning_rate / RATE_ONE:g}, {settings.train_seconds} s a round",
        "The admin may change rounds, epochs, learning rate and deadlines without asking again.",
        f"Reward pool: {run.pool / WEI_PER_ETHER:g}",
    ]
    if spec.origin:
        lines.append(f"The admin says that it goes on from run {spec.origin[0]}, round {spec.origin[1]}.")
    return lines


def _visibility(ledger: Ledger, run: Run, opened: OpenedRun) -> list[str]:
    known, terms = ledger.members | run.members, run.terms
    readers = ", ".join(known[account].name if account in known else account for account in opened.readers)
    lines = [
        "Anyone who reads the chain: the roster, row counts, each update's norm, each site's scores, rewards "
        "and averaged SHAP values.",
        f"Holders of the run key ({readers}): also the models, the schema, any rows to explain, "
        "and 64 random projections of each update.",
    ]
    if terms.statistics_size:
        lines.append("They also see each column's pooled mean and spread, and the pooled class shares.")
    if terms.explanation_budget and not opened.spec.differential:
        lines.append(
            f"Explanations: up to {terms.explanation_budget:,} vectors, each a mean over at least "
            f"{terms.min_pooled_rows:,} rows."
            if terms.masked_explanations
            else "Explanations are OPEN: anyone sees this site's own SHAP vectors, "
            "which can give away its records."
        )
    return lines


def _trust(run: Run, opened: OpenedRun) -> list[str]:
    terms, validators, privacy = run.terms, len(run.roster.validators), opened.spec.differential
    lines = [
        f"Any {terms.threshold} of the {validators} validators together could read this site's updates; "
        f"{terms.threshold - 1} could not. {validators - terms.threshold} may be down."
        if validators > 1
        else "The run's one validator could read this site's updates by itself, and may not be down.",
        f"Only sums of at least {terms.min_contributors} updates are opened.",
    ]
    if terms.min_contributors == 2:
        lines.append("In a sum of two, each site can work out the other's update.")
    lines.append(
        f"Differential privacy: this run spends at most epsilon {privacy.epsilon:g} "
        f"at delta {privacy.delta:g}, on top of any other run. Scores, statistics and explanations are off."
        if privacy
        else "There is no differential privacy, so the models themselves may show something of the data."
    )
    return lines
