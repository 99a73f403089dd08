from contextlib import closing
from types import SimpleNamespace

import pytest
from support.commands import Shell
from support.federations import follow
from support.watching import (
    KILLED,
    Scripted,
    explain_last_model,
    five_sites,
    pass_the_deadline,
    served,
    until_only_one_is_awaited,
)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The five sites' run, ended and explained. Only its chain is still running."""
    with five_sites(tmp_path_factory.mktemp("run")) as simulation:
        until_only_one_is_awaited(simulation, 2)
        simulation.processes.kill(KILLED)
        pass_the_deadline(simulation, 2)
        pass_the_deadline(simulation, 3)
        importance, explanation = explain_last_model(simulation)
        follow(simulation, lambda run: len(run.rounds[3].scores) == 4)
        simulation.processes.kill()
        yield SimpleNamespace(
            simulation=simulation,
            invite=simulation.link.invite,
            run=simulation.link.read().run(),
            importance=importance,
            explanation=explanation,
        )


@pytest.fixture(scope="module")
def public(finished, tmp_path_factory):
    with served(finished.invite, tmp_path_factory.mktemp("index")) as client:
        yield client


@pytest.fixture
def scripted(devnet):
    return Scripted(devnet.url)


@pytest.fixture
def shell(tmp_path):
    with closing(Shell(tmp_path)) as made:
        yield made
