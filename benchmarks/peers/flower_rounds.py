"""SecAgg+ on Flower's deployment runtime: a SuperLink and a SuperNode for each site, without TLS.

flower_rounds.py SITES ROUNDS
"""

import os
import shutil
import sys
from pathlib import Path

from launching import free_port, is_listening, spawn, wait_until

PROJECT = """
[project]
name = "benchmark"
version = "1.0.0"
[tool.flwr.app]
publisher = "benchmark"
components = {{ serverapp = "flower_app:server", clientapp = "flower_app:client" }}
config = {{ sites = {sites}, rounds = {rounds} }}
"""
CONNECTION = """
[superlink]
default = "benchmark"
[superlink.benchmark]
address = "127.0.0.1:{port}"
insecure = true
"""
POLL_SECONDS = "0.1"  # the default is 1 s; two sleeps of 3 s have no setting


def main(sites: int, rounds: int) -> None:
    app, home, port = Path("app").resolve(), Path("home").resolve(), free_port()
    app.mkdir()
    home.mkdir()
    for name in ("flower_app.py", "workload.py"):
        shutil.copy(Path(__file__).with_name(name), app)
    (app / "pyproject.toml").write_text(PROJECT.format(sites=sites, rounds=rounds))
    (home / "config.toml").write_text(CONNECTION.format(port=port))
    os.environ.update(FLWR_HOME=str(home), FLWR_SUPEREXEC_TASK_POLL_INTERVAL=POLL_SECONDS)

    listen = ("--insecure", "--host", "127.0.0.1", "--port")
    spawn("superlink", "flower-superlink", *listen, port, "--disable-runtime-dependency-installation")
    wait_until(lambda: is_listening(port))
    for number in range(1, sites + 1):
        node = ("flower-supernode", *listen, free_port(), "--superlink", f"127.0.0.1:{port}")
        spawn(f"site-{number}", "env", f"FLWR_HOME={home}-{number}", *node)
    spawn("run", "flwr", "run", app, "benchmark")
    sys.stdin.read()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
