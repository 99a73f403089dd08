"""FedAvg on NVIDIA FLARE, tuned: provisioned kits, a process for each site, mutual TLS.

flare_rounds.py SITES ROUNDS encrypted|plain
"""

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

from launching import free_port, is_listening, spawn, wait_until

HERE = Path(__file__).parent
ADMIN = "admin@example.com"
POLL_SECONDS = 0.05  # FLARE's defaults are 2 s for sites and 0.5 s for the server


def main(count: int, rounds: int, encrypted: bool) -> None:
    sites, port = [f"site-{number}" for number in range(1, count + 1)], free_port()
    kits = provision(sites, port, encrypted)
    spawn("server", "bash", kits / "localhost/startup/sub_start.sh", "--once")
    wait_until(lambda: is_listening(port))
    for site in sites:
        spawn(site, "bash", kits / site / "startup/sub_start.sh", "--once")
    job = export_job(count, rounds, encrypted)

    from nvflare.fuel.flare_api.flare_api import new_secure_session

    session = new_secure_session(ADMIN, str(kits / ADMIN))
    wait_until(lambda: len(session.get_connected_client_list()) == count, pause=0.2)
    session.submit_job(str(job))
    session.close()
    sys.stdin.read()


def provision(sites: list[str], port: int, encrypted: bool) -> Path:
    participants = [
        {"name": "localhost", "type": "server", "fed_learn_port": port},
        {"name": ADMIN, "type": "admin", "role": "project_admin"},
        *({"name": site, "type": "client"} for site in sites),
    ]
    builders = [
        *("workspace.WorkspaceBuilder", "static_file.StaticFileBuilder", "cert.CertBuilder"),
        *(["he.HEBuilder"] if encrypted else []),
        "signature.SignatureBuilder",
    ]
    project = {
        "api_version": 3,
        "name": "benchmark",
        "description": "benchmark",
        "participants": [each | {"org": "benchmark"} for each in participants],
        "builders": [{"path": f"nvflare.lighter.impl.{builder}"} for builder in builders],
    }
    Path("project.yml").write_text(json.dumps(project))
    subprocess.run(["nvflare", "provision", "-p", "project.yml", "-w", "kits"], check=True)

    kits = Path("kits/benchmark/prod_00").resolve()
    resources = kits / "localhost/local/resources.json"
    defaults = resources.with_suffix(".json.default").read_text()
    resources.write_text(defaults.replace("/tmp/nvflare", str(Path("store").resolve())))
    return kits


def export_job(sites: int, rounds: int, encrypted: bool) -> Path:
    from flare_site import Network
    from nvflare.app_opt.pt.recipes.fedavg import FedAvgRecipe
    from nvflare.app_opt.pt.recipes.fedavg_he import FedAvgRecipeWithHE

    job = Path("job").resolve()
    with contextlib.chdir(HERE):
        (FedAvgRecipeWithHE if encrypted else FedAvgRecipe)(
            name=job.name,
            model=Network(),
            min_clients=sites,
            num_rounds=rounds + 1,  # its log tells that a round has ended by starting the next
            train_script="flare_site.py",
            server_memory_gc_rounds=0,
        ).export(str(job.parent))
    shutil.copy(HERE / "workload.py", job / "app/custom")
    with editing(job / "app/config/config_fed_server.json") as server:
        server["server"] = {"task_request_interval": POLL_SECONDS}
        server["workflows"][0]["args"]["task_check_period"] = POLL_SECONDS
    with editing(job / "app/config/config_fed_client.json") as client:
        client["executors"][0]["executor"] = {"path": "flare_site.NoiseExecutor"}
    return job


@contextlib.contextmanager
def editing(path: Path):
    document = json.loads(path.read_text())
    yield document
    path.write_text(json.dumps(document))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "encrypted")
