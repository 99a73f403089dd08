"""docker-compose.yml without an engine: Compose reads it, and its services' own commands run as processes."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from graphlib import TopologicalSorter
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from support.commands import Shell, free_port
from support.federations import SITES, wait_for
from support.seaweed import ENVIRONMENT, free_ports, remove_sockets

from fedseal.contracts.types import Outcome
from fedseal.node.config.federation import read_invite
from fedseal.node.link import Link

ROOT = Path(__file__).parents[2]
PORTS = {"chain": "8545", "rest": "8000", "s3": "8333"}


def tool(name, folder, package):
    found = shutil.which(name, path=ROOT / ".tools" / folder / "bin") or shutil.which(name)
    if found is None:
        install = f"micromamba create -y -p .tools/{folder} -c conda-forge {package}"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is absent. Run: {install}")
    return found


def read_services(*options, **variables):
    command = [tool("docker-compose", "compose", "docker-compose"), *options, "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"]} | {name: str(value) for name, value in variables.items()}
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))["services"]


def on_loopback():
    return {"CHAIN_HOST": "127.0.0.1", "BIND_ADDRESS": "127.0.0.1", "CHAIN_PORT": free_port()}


class Engine:
    """Each volume is a folder. Beside it lie the mail and the source, as they do in the image."""

    def __init__(self, root, shell, services):
        self.root, self.shell, self.services, self.jobs = root, shell, services, {}
        (root / "mail").mkdir()

    def up(self, *names):
        order = TopologicalSorter({name: self._needs(name) for name in names})
        order.prepare()
        while order.is_active():
            ready = order.get_ready()
            for name in ready:
                self.jobs[name] = self.start(name, self.services[name]["command"])
            for name in ready:
                if "healthcheck" in self.services[name]:
                    wait_for(lambda name=name: self.is_healthy(name), self.shell.transcript)
                else:
                    assert self.jobs[name].finish() == 0, self.jobs[name].output
            order.done(*ready)

    def is_healthy(self, name):
        assert self.jobs[name].code is None, self.jobs[name].output
        _, check = self.services[name]["healthcheck"]["test"]
        return self.start(name, f"{check} || {{ sleep 0.5; false; }}").finish() == 0

    def _needs(self, name):
        return self.services[name].get("depends_on", {}).keys() & self.services.keys()

    def start(self, name, command):
        service = self.services[name]
        own, *shared = (volume["source"] for volume in service["volumes"])
        home = self.root / own / "home"
        home.mkdir(parents=True, exist_ok=True)
        for link, target in {"fedseal": ROOT, **{volume: self.root / volume for volume in shared}}.items():
            if not (home.parent / link).exists():
                (home.parent / link).symlink_to(target)
        return self.shell.start(command, home, no_proxy="127.0.0.1", **service.get("environment", {}))


def test_ports_stay_on_loopback_and_keystores_apart():
    services = read_services("--env-file", "deploy/s3.env")
    published = {
        name: (port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    }
    assert published == {name: ("127.0.0.1", port) for name, port in PORTS.items()}
    for site in SITES:
        users = {name for name, each in services.items() if site in (v["source"] for v in each["volumes"])}
        assert users == {site, f"{site}-join"}
    assert services["deploy"]["environment"]["S3_URL"] == "http://s3:8333"
    assert "s3" not in read_services()
    assert "ports" not in read_services("--file", "examples/site/compose.yml")["node"]


def test_the_services_train_together(tmp_path):
    variables = on_loopback() | {"REST_PORT": free_port()}
    services = read_services(**variables)
    with closing(Shell(tmp_path)) as shell:
        engine = Engine(tmp_path, shell, services)
        engine.up(*services)
        link = Link(read_invite(tmp_path / "mail" / "invite.toml"), patient=True)
        wait_for(lambda: 2 in link.read().run().rounds, shell.transcript)
        first = link.ledger.run().rounds[1]
        assert (first.outcome, len(first.summed)) == (Outcome.UPDATED, 4)
        assert all(engine.is_healthy(name) for name in ("chain", "rest", *SITES))
        with build_opener(ProxyHandler({})).open(
            f"http://127.0.0.1:{variables['REST_PORT']}/v1/members"
        ) as reply:
            assert "north" in reply.read().decode()

        # A second `up` runs the setup again, which must change nothing.
        for name in ("deploy", "north-join", "propose"):
            assert engine.start(name, services[name]["command"]).finish() == 0
        assert len(link.read().runs) == 1


def test_the_s3_profile_gives_the_federation_a_bucket(tmp_path, monkeypatch):
    weed, [port, *others] = tool("weed", "seaweedfs", "seaweedfs"), free_ports(8)
    variables = on_loopback() | {"S3_PORT": port, "S3_URL": f"http://127.0.0.1:{port}"}
    services = read_services("--env-file", "deploy/s3.env", **variables)
    # A container has its ports and sockets to itself, and a process does not.
    inner = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    services["s3"]["command"] = [
        *(weed, *services["s3"]["command"], "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={number}" for name, number in zip([*inner, "s3.port.grpc"], others, strict=True)),
    ]
    for name, value in (ENVIRONMENT | services["deploy"]["environment"]).items():
        monkeypatch.setenv(name, value)
    try:
        with closing(Shell(tmp_path)) as shell:
            Engine(tmp_path, shell, services).up("s3", "chain", "deploy")
            store = Link(read_invite(tmp_path / "mail" / "invite.toml"), patient=True).store
            digest, transactions = store.stage(b"a payload")
            assert (store.fetch(digest, 100), transactions) == (b"a payload", [])
    finally:
        remove_sockets(others)
