"""An audit's report, for people."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from ..config.federation import WEI_PER_ETHER
from ..text import printable
from .report import Report, RoundResult

ROUND_COLUMNS = ("round", "outcome", "accepted", "left out", "model", "sum opened again")

CHECKED = """\
From the public record, the audit re-derived the run's hash and each round's sample, challenge, bound,
verdicts, strikes, rewards and vote count, and each explanation's mean. Where a sum was opened again, it also
re-derived the model's hash, and held the sum against the sketches and each key share.

Attendance, the admin's settings and the sites' scores are taken as the chain records them."""

TIE = """\
The evidence agrees with itself, which does not show that it came from the chain. For that, have anyone with
an RPC that you trust run `fedseal audit --run {run} --block {block}`, and compare the digest. It is the
SHA-256 of `SHA256SUMS`. That file covers every event, and the events name every payload by its hash."""


def render(report: Report) -> str:
    identity = {
        "chain": report.chain_id,
        "federation": report.federation,
        "run hash": report.run_hash,
        "state": report.state,
        "run key": "used" if report.with_key else "not used",
        "last block": report.block,
        "its hash": report.block_hash,
        "digest": report.digest,
    }
    explanations = [
        (job.job, job.round, job.kind, job.outcome, ", ".join(job.contributors))
        for job in report.explanations
    ]
    members = [
        (member.name, member.account, f"{Decimal(member.earned_wei) / WEI_PER_ETHER:f}", member.strikes)
        for member in report.members
    ]
    facts = _table(("", ""), [item for item in identity.items() if item[1] is not None])
    sections = {
        "Not checked": _list(report.unchecked),
        "Remarks": _list(report.remarks),
        "Rounds": _table(ROUND_COLUMNS, map(round_row, report.rounds)),
        "Explanations": _table(("job", "round", "kind", "outcome", "contributors"), explanations),
        "Members": _table(("name", "account", "earned (ether)", "strikes"), members),
        "What was checked": CHECKED if report.verified else "The replay stopped at the first contradiction.",
        "What ties this to the chain": TIE.format(run=report.run, block=report.block)
        if report.verified
        else "",
    }
    bodies = (f"## {title}\n\n{body}" for title, body in sections.items() if body)
    return (
        "\n\n".join([f"# Audit of run {report.run}", f"**{_text(report.verdict)}**", facts, *bodies]) + "\n"
    )


def round_row(result: RoundResult) -> tuple[object, ...]:
    left_out = ", ".join(f"{name} ({reason})" for name, reason in result.left_out.items())
    reopened = {True: "yes", False: "no", None: ""}[result.rederived]
    return result.round, result.outcome, len(result.accepted), left_out, (result.model or "")[:12], reopened


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(_text(str(cell)) for cell in row) + " |" for row in rows]
    return "\n".join(["| " + " | ".join(header) + " |", "|---" * len(header) + "|", *lines]) if lines else ""


def _list(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {_text(sentence)}" for sentence in sentences)


def _text(words: str) -> str:
    """Members choose their own names, which must not become markup, a link or a new row."""
    return re.sub(
        r"[\\`*_\[\]<>|&~$@]|:(?=\S)|(?<=[wW]{3})\.", r"\\\g<0>", printable(words).replace("\n", "\\n")
    )
