"""An index of GENERATED events, for a run longer than a benchmark could wait for."""

import random
from collections.abc import Iterator
from pathlib import Path

from fedseal.contracts import events
from fedseal.contracts.abi import Log
from fedseal.contracts.types import (
    NO_DIGEST,
    NORM_ONE,
    Finding,
    Outcome,
    Phase,
    Request,
    Role,
    Roster,
    Scores,
    Settings,
    Terms,
    Verdict,
)
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.config.federation import Invite
from fedseal.node.rest import snapshot
from fedseal.node.rest.index import Index, fold

TRAINERS, VALIDATORS = 32, 3


def generated_run(rounds: int, started: int) -> Iterator[events.Event]:
    """Every trainer takes part in every round, and the last round is still training."""
    noise, everyone = random.Random(0), 2**TRAINERS - 1
    accounts = ["0x" + noise.randbytes(20).hex() for _ in range(TRAINERS)]
    for position, account in enumerate(accounts):
        yield events.MemberAdded(account, f"generated-{position + 1}", noise.randbytes(32))
    numbers = dict.fromkeys(Terms._fields, 3) | {
        "required_trainers": 0,
        "threshold": 2,
        "sample_size": TRAINERS,
    }
    flags = dict.fromkeys(("directed", "masked_explanations", "weighted_explanations"), True)
    terms = Terms(**numbers | flags | {"manifest": noise.randbytes(32), "initial_model": noise.randbytes(32)})
    yield events.RunProposed(
        1, noise.randbytes(32), terms, Roster(accounts, [1000] * TRAINERS, accounts[:VALIDATORS], []), 0
    )
    yield events.SettingsChanged(1, Settings(rounds, 1, 10**10, 600, 20))
    yield events.AttendanceChanged(1, everyone, 2**VALIDATORS - 1)
    for number in range(1, rounds + 1):
        now, model = started - 60 * (rounds - number), noise.randbytes(32)
        yield events.RoundStarted(1, number, now, now + 600, everyone, 3 * NORM_ONE, 10**10, 1)
        yield from (events.UpdateSubmitted(1, number, each, noise.randbytes(32)) for each in range(TRAINERS))
        if number == rounds:
            return
        yield events.TrainingClosed(1, number, now + 50, noise.randbytes(32), noise.randbytes(32))
        yield from (
            events.CheckPosted(1, number, each, [bytes(520)] * TRAINERS, 0) for each in range(VALIDATORS)
        )
        yield events.JudgmentAdvanced(1, number, 0)
        for trainer, account in enumerate(accounts):
            finding = Finding(Verdict.ACCEPTED, False, noise.randrange(10**6), noise.randrange(2 * NORM_ONE))
            yield events.UpdateJudged(1, number, trainer, finding, noise.randrange(10**6))
            yield events.Earned(1, number, account, Role.TRAINER, 1000, 10**15)
        yield events.OpeningStarted(1, number, now + 55, everyone)
        yield from (events.KeySharePosted(1, number, each, noise.randbytes(32)) for each in range(VALIDATORS))
        yield from (events.VoteCast(1, number, each, model) for each in range(2))
        yield events.RoundEnded(1, number, now + 60, Outcome.UPDATED, model)
        for trainer in range(TRAINERS):
            scores = Scores(100, noise.randrange(10**6), noise.randrange(10**6), -1, -1)
            yield events.ScoresReported(1, number, trainer, scores)
        if number == 1:
            yield events.JobRequested(1, 1, accounts[0], Request(1, 10, 50, NO_DIGEST, 0, []), everyone, now)
            yield events.JobFinished(1, 1, [noise.randrange(10**5) for _ in range(500)])


def write_generated_index(invite: Invite, folder: Path, rounds: int) -> dict[str, int]:
    index, news, transaction = Index(invite, Endpoint(url=invite.rpc), folder), [], 0
    index.refresh()
    for event in generated_run(rounds, index.now()):
        transaction += not isinstance(event, events.UpdateJudged | events.Earned | events.OpeningStarted)
        news.append((event, Log("", (), b"", transaction, transaction.to_bytes(32), 0)))
    fold(index.state, news)
    for receipts in index.state.receipts[1].values():
        receipts.gas = dict.fromkeys((Phase.TRAIN, Phase.CHECK, Phase.OPEN), 10**7)
    snapshot.save(snapshot.path_of(invite, folder), invite, index.state)
    return {"events": len(news), "index_bytes": snapshot.path_of(invite, folder).stat().st_size}
