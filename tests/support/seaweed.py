"""A real S3 server on loopback: SeaweedFS, from conda-forge."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from fedseal.node.devnet.anvil import tie_to_this_process
from fedseal.node.payloads.s3_config import S3Config

TOOLS = Path(__file__).parents[2] / ".tools" / "seaweedfs" / "bin"
INSTALL = "micromamba create -y -p .tools/seaweedfs -c conda-forge seaweedfs"
ACCESS_KEY, SECRET_KEY, REGION, BUCKET = "test-access-key", "test-secret-key", "us-east-1", "payloads"

# All that a process needs to use the server, and to look nowhere else for credentials.
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_PROXY": "127.0.0.1",
}


class Seaweed:
    """A context manager with `url`, `config` (an empty bucket), `environment` and a boto3 `client`."""

    environment = ENVIRONMENT

    def __enter__(self):
        weed = shutil.which("weed", path=TOOLS) or shutil.which("weed")
        if weed is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"SeaweedFS is absent. Run: {INSTALL}")
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weed")))
            output = stack.enter_context((folder / "output.log").open("w"))
            ports = free_ports(8)
            stack.callback(remove_sockets, ports)
            process = subprocess.Popen(
                [weed, *arguments(folder, ports)],
                cwd=folder,
                env=os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=tie_to_this_process(),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            self.url = f"http://127.0.0.1:{ports[-2]}"
            self.config = S3Config(bucket=BUCKET, endpoint_url=self.url, region=REGION)
            self.client = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name=REGION).client(
                "s3", endpoint_url=self.url, config=Config(retries={"total_max_attempts": 1}, proxies={})
            )
            deadline = time.monotonic() + 120
            while not self._takes_objects():
                assert process.poll() is None and time.monotonic() < deadline, Path(output.name).read_text()
                time.sleep(0.1)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _takes_objects(self):
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=BUCKET)
            for _ in range(2):  # A new server takes one write, and holds the next for about 15 s.
                self.client.put_object(Bucket=BUCKET, Key="ready", Body=bytes(10_000))
            self.client.delete_object(Bucket=BUCKET, Key="ready")
        except (BotoCoreError, ClientError):
            return False
        return True


def arguments(folder, ports):
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    services = ("master", "volume", "filer", "s3")
    listeners = [f"{service}.port{kind}" for service in services for kind in ("", ".grpc")]
    return [
        *("-logtostderr=true", "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=1000", "-volume.max=32", "-volume.minFreeSpace=0"),
        *(f"-{service}.localSocket={folder / service}.sock" for service in ("filer", "s3")),
        *(f"-{listener}={port}" for listener, port in zip(listeners, ports, strict=True)),
    ]


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def remove_sockets(ports):
    """It opens one beside each gRPC port, always in /tmp."""
    for port in ports:
        for path in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
            path.unlink()
