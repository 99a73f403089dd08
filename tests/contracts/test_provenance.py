"""An admin who deploys other contracts than fedseal's gets no site's consent."""

from dataclasses import replace

import pytest
from click.testing import CliRunner

from fedseal.contracts.abi import artifact
from fedseal.node.admin import deploy
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.cli.approve import approve
from fedseal.node.config.federation import FederationConfig
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.errors import ChainError
from fedseal.node.link import Link
from fedseal.node.site.folder import Folder
from fedseal.node.site.keystore import Identity

FALSE = "not the ones that this fedseal ships"


@pytest.fixture(scope="module")
def chain():
    with Devnet() as devnet:
        yield devnet


def deployed(chain):
    return Link(deploy.deploy_federation(FederationConfig(rpc=Endpoint(url=chain.url)), Identity()))


def alter(monkeypatch, altered):
    """Changes the constructor alone, in a REVERT that it never reaches. It leaves the very same code."""

    def artifact_of(name):
        real = artifact(name)
        return replace(real, bytecode=real.bytecode.replace(b"\xfd", b"\xfe", int(name == altered)))

    monkeypatch.setattr(deploy, "artifact", artifact_of)


def test_each_of_several_federations_on_a_chain_is_genuine(chain):
    for link in [deployed(chain), deployed(chain)]:
        link.require_genuine()


def test_a_federation_stays_genuine_when_its_devnet_restarts(tmp_path):
    with Devnet(state=tmp_path) as devnet:
        invite = deployed(devnet).invite
    with Devnet(state=tmp_path) as devnet:
        Link(invite, Endpoint(url=devnet.url)).require_genuine()


def test_a_federation_on_ganache_is_genuine(ganache):
    deployed(ganache).require_genuine()


@pytest.mark.parametrize("name", ["Federation", "Payloads", "Explanations"])
def test_one_altered_constructor_is_refused(chain, monkeypatch, name):
    alter(monkeypatch, name)
    with pytest.raises(ChainError, match=FALSE):
        deployed(chain).require_genuine()


def test_a_contract_that_names_another_federation_is_refused(chain, monkeypatch):
    other, real = deployed(chain).invite.federation, deploy.creations

    def creations(*arguments, **options):
        *first, last = real(*arguments, **options)
        return [*first, last._replace(argument=other)]

    monkeypatch.setattr(deploy, "creations", creations)
    with pytest.raises(ChainError, match=FALSE):
        deployed(chain).require_genuine()


def test_approve_stops_at_false_contracts(chain, monkeypatch):
    alter(monkeypatch, "Rounds")
    link = deployed(chain)
    monkeypatch.setattr(Folder, "link", lambda _: link)
    monkeypatch.setattr(Folder, "identity", Identity())
    assert FALSE in str(CliRunner().invoke(approve, ["1", "--yes"]).exception)
