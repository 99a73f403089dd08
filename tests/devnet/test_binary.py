import base64
import hashlib
import json
import os
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from fedseal.node.devnet import binary
from fedseal.node.errors import ChainError


@pytest.fixture
def tarball(tmp_path, monkeypatch):
    """A package on a loopback registry, for a machine with neither Anvil nor Node."""
    package = f"anvil-{binary.platform_build()}"
    path = tmp_path / f"@foundry-rs/{package}/-/{package}-{binary.VERSION}.tgz"
    path.parent.mkdir(parents=True)
    (tmp_path / "program").write_text("the program")
    with tarfile.open(path, "w:gz") as archive:
        archive.add(tmp_path / "program", "package/bin/anvil")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("npm_config_registry", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(binary, "user_cache_path", lambda _: tmp_path / "cache")
        yield path
        server.shutdown()


def test_fetches_once(tarball, monkeypatch):
    digest = base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
    monkeypatch.setitem(binary.INTEGRITY, binary.platform_build(), f"sha512-{digest}")
    program = binary.anvil_path()
    assert program.read_text() == "the program"
    assert os.access(program, os.X_OK)
    tarball.unlink()
    assert binary.anvil_path() == program


def test_prefers_the_one_on_path(tarball, tmp_path):
    (tmp_path / "anvil").touch(0o755)
    assert binary.anvil_path() == tmp_path / "anvil"


def test_refuses_another_build(tarball, tmp_path):
    with pytest.raises(ChainError, match="pinned hash"):
        binary.anvil_path()
    assert not (tmp_path / "cache").exists()


def test_a_failed_download_names_the_remedy(tarball):
    tarball.unlink()
    with pytest.raises(ChainError, match=r"404.*Install Foundry"):
        binary.anvil_path()


def test_a_machine_without_node_gets_one_instruction(tarball, monkeypatch):
    monkeypatch.delenv("npm_config_registry")
    monkeypatch.delenv("NPM_CONFIG_REGISTRY", raising=False)
    with pytest.raises(ChainError, match=r"no working npm.*Install Foundry"):
        binary.anvil_path()


def test_pins_the_build_that_the_tests_run_on():
    lock = json.loads((Path(__file__).parents[2] / "contracts/package-lock.json").read_text())
    for build, integrity in binary.INTEGRITY.items():
        package = lock["packages"][f"node_modules/@foundry-rs/anvil-{build}"]
        assert (package["version"], package["integrity"]) == (binary.VERSION, integrity)
