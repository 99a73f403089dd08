"""Sets a whole federation going, by the same steps as its admin and its sites would."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..admin.deploy import deploy_federation
from ..admin.members import admit
from ..admin.proposal import draft, propose
from ..admin.start import fresh_start
from ..chain.endpoint import Endpoint
from ..config.federation import FederationConfig
from ..daemon import Daemon
from ..devnet.anvil import Devnet
from ..ledger.state import Run
from ..link import Link
from ..roles.cast import Casting, cast
from ..roles.seat import Site
from ..runs.jobs import Asker
from ..runs.opened import OpenedRun, open_run
from ..site.journal import Journal
from ..site.keystore import Identity
from .plan import ADMIN, Plan
from .processes import Processes


@dataclass
class Simulation:
    plan: Plan
    link: Link
    admin: Identity
    folder: Path
    processes: Processes
    castings: Mapping[str, Casting]
    identities: dict[str, Identity] = field(default_factory=dict)
    opened: OpenedRun = field(init=False)

    @property
    def run(self) -> Run:
        return self.link.ledger.run()

    def asker(self, number: int) -> Asker:
        return Asker(self.link, self.link.sender(self.admin.private_key), self.run, self.opened, number)

    def state_folder(self, name: str) -> Path:
        return self.folder / self.identities[name].account

    def start_node(self, name: str) -> None:
        seed = None
        if self.plan.seed is not None:  # by name, so that a site trains alike whoever else takes part
            seed = int(np.random.SeedSequence([self.plan.seed, *name.encode()]).generate_state(1)[0])

        def make_daemon() -> Daemon:
            journal = Journal(self.state_folder(name))
            site = Site(self.identities[name], journal, lambda _: self.plan.sites[name], seed=seed)
            link = Link(self.link.invite, self.link.endpoint, patient=True)
            return Daemon(site, link, self.castings.get(name, cast))

        self.processes.start(name, make_daemon)


@contextmanager
def launch(
    plan: Plan,
    federation: FederationConfig | None = None,
    castings: Mapping[str, Casting] | None = None,
    threads: int = 1,
) -> Iterator[Simulation]:
    """Proposes the plan's run to a node for each site, on `federation`'s chain or else on a new devnet.

    More than one torch thread for each node is safe only if this process has never used more than one.
    """
    with ExitStack() as stack:
        federation = federation or FederationConfig(rpc=Endpoint(url=stack.enter_context(Devnet()).url))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fedseal-")))
        admin = Identity()
        link = Link(deploy_federation(federation, admin), federation.rpc)
        faulty = {name: fault.casting for name, fault in plan.faults.items()}
        simulation = Simulation(plan, link, admin, folder, Processes(threads), faulty | dict(castings or {}))
        stack.callback(simulation.processes.kill)

        sender = link.sender(admin.private_key)
        admit(link, sender, admin.card(link.invite, ADMIN))
        for name in plan.sites:
            simulation.identities[name] = Identity()
            admit(link, sender, simulation.identities[name].card(link.invite, name))
            Journal(simulation.state_folder(name)).close()
            simulation.start_node(name)

        # After the forks: once autograd has run in a process with a GPU, its children can't use it.
        proposal = draft(link, admin, plan.config, fresh_start(plan.config, plan.seed))
        for name in plan.sites:
            with closing(Journal(simulation.state_folder(name))) as journal:
                journal.approve(proposal.hash)
        simulation.opened = open_run(link, propose(link, admin, proposal), admin)
        yield simulation
