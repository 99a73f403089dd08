"""Copies each round's scores to TensorBoard: a folder for each run, and in it a curve for each site."""

from pathlib import Path

from ..errors import ConfigError
from ..ledger.scores import defined, weighted_mean
from ..ledger.state import Round, Run
from .keeper import Keeper

try:
    from tensorboardX import SummaryWriter
except ImportError:
    raise ConfigError("--tensorboard needs an extra: pip install 'fedseal[tensorboard]'.") from None


class ScoreBoard:
    def __init__(self, folder: Path, keeper: Keeper) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._keeper = folder, keeper
        self._writers: dict[int, SummaryWriter] = {}
        # For each run, the first round that is not written yet.
        self._next: dict[int, int] = {}
        self._write_settled()
        keeper.listeners.append(self._write_settled)

    def close(self) -> None:
        self._keeper.listeners.remove(self._write_settled)
        with self._keeper.index.lock:
            for run in self._keeper.index.ledger.runs.values():
                self._write(run, until=len(run.rounds) + 1)
            for writer in self._writers.values():
                writer.close()

    def _write_settled(self) -> None:
        """Scores follow their round, so one is written once all have reported or the next has ended."""
        with self._keeper.index.lock:
            for run in self._keeper.index.ledger.runs.values():
                if latest := run.latest:
                    is_scored = run.present_trainers <= latest.scores.keys() and bool(latest.scores)
                    self._write(run, until=latest.number + 1 if is_scored else latest.number - 1)

    def _write(self, run: Run, until: int) -> None:
        for number in range(self._next.get(run.id, 1), until):
            if current := run.rounds.get(number):
                for tag, value in _scalars(run, current).items():
                    self._writer(run).add_scalar(tag, value, number, current.ended_at)
                self._next[run.id] = number + 1

    def _writer(self, run: Run) -> SummaryWriter:
        if run.id not in self._writers:
            # Purging hides what an earlier `serve` wrote, since all of it is written again.
            self._writers[run.id] = SummaryWriter(
                str(self._folder / f"run-{run.id}"), purge_step=0, flush_secs=2
            )
        return self._writers[run.id]


def _scalars(run: Run, current: Round) -> dict[str, float]:
    scalars = weighted_mean(current.scores, run.roster.samples)
    for trainer, scores in current.scores.items():
        [name] = run.trainer_names([trainer])
        scalars |= {f"{metric}_by_site/{name}": value for metric, value in defined(scores).items()}
    return scalars | {"accepted": len(current.summed), "bound": current.norm_bound}
