"""fedseal from Python: the functions behind `simulate`, `predict`, `explain` and `status`.

Expected failures raise the errors that the commands print, with the same messages.
"""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from ..trainer.loader import Bundle
from .config.run import read_run
from .explaining.explain import explain_offline as explain
from .explaining.results import Explanation
from .rest.index import Index
from .simulation.plan import make_plan
from .simulation.session import Report, Wishes, simulated
from .site.folder import Folder
from .views.report import Report as Status
from .views.report import Reporter

__all__ = ["Bundle", "Explanation", "Report", "Status", "explain", "load_bundle", "simulate", "status"]

AnyPath = str | PathLike[str]

load_bundle = Bundle.load


def simulate(
    run_toml: AnyPath,
    *data: AnyPath,
    out: AnyPath = "out",
    test: AnyPath | None = None,
    trainers: int | None = None,
    split: str | None = None,
    validators: int | None = None,
    rounds: int | None = None,
    deadline: int | None = None,
    faults: Sequence[str] = (),
    seed: int | None = None,
    compare: bool = False,
    audit: bool = False,
    progress: Callable[[str], object] = print,
) -> Report:
    """Runs run.toml on this machine, with a real chain and a process for each site."""
    plan = make_plan(
        read_run(Path(run_toml)),
        [Path(each) for each in data],
        test=None if test is None else Path(test),
        trainers=trainers,
        split=split,
        validators=validators,
        rounds=rounds,
        deadline=deadline,
        faults=faults,
        seed=seed,
    )
    with simulated(plan, Wishes(Path(out), compare=compare, audit=audit), progress) as report:
        return report


def status(invite: AnyPath = "invite.toml", run: int | str = "current", rounds: int = 10) -> Status:
    """Where a run is now, with its latest `rounds`. It uses the RPC of a site.toml beside the invite."""
    folder = Folder(Path(invite).with_name("site.toml"), Path(invite))
    return Reporter(Index(folder.invite, folder.endpoint, None), str(run), rounds, None).report()
