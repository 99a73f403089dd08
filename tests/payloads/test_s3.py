import random
import socket
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from chain.echo import until
from pydantic import ValidationError
from support.seaweed import BUCKET, ENVIRONMENT, Seaweed

from fedseal.node.chain import patience
from fedseal.node.errors import ChainError, ConfigError
from fedseal.node.payloads.digest import CHUNK, digest_of
from fedseal.node.payloads.s3 import S3Store
from fedseal.node.payloads.s3_config import S3Config
from fedseal.node.payloads.store import PayloadMissing


@pytest.fixture(scope="module")
def seaweed():
    with Seaweed() as server:
        yield server


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def store_at(seaweed, **changes):
    return S3Store(S3Config(**seaweed.config.model_dump() | changes), patient=False)


def test_stage_fetch_and_delete(seaweed):
    store, data = store_at(seaweed, prefix="/a federation/"), random.Random(0).randbytes(2 * CHUNK + 1)
    digest, transactions = store.stage(data)
    assert (digest, transactions) == (digest_of(data), [])
    assert store.has(digest) and store.fetch(digest, len(data)) == data
    assert seaweed.client.head_object(Bucket=BUCKET, Key=f"a federation/v1/{digest.hex()}")
    store.delete(digest)
    store.delete(digest)
    assert not store.has(digest)
    with pytest.raises(PayloadMissing, match="not in the bucket"):
        store.fetch(digest, len(data))


def test_an_altered_or_oversized_object_is_missing(seaweed):
    store = store_at(seaweed)
    digest, _ = store.stage(b"an update")
    with pytest.raises(PayloadMissing, match="9 bytes"):
        store.fetch(digest, 8)
    seaweed.client.put_object(Bucket=BUCKET, Key=f"v1/{digest.hex()}", Body=b"an upd4te")
    with pytest.raises(PayloadMissing, match="altered"):
        store.fetch(digest, 9)


def test_a_large_update_is_not_copied(seaweed):
    store, data = store_at(seaweed), random.Random(1).randbytes(1_000_000) * 70
    tracemalloc.start()
    try:
        digest, _ = store.stage(data)
        upload_peak = tracemalloc.get_traced_memory()[1]
        fetched = store.fetch(digest, len(data))
        download_peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert fetched == data
    assert upload_peak < 0.2 * len(data) and download_peak < 1.2 * len(data)


def test_a_wrong_bucket_or_password_is_not_a_missing_payload(seaweed, monkeypatch):
    absent = store_at(seaweed, bucket="absent")
    with pytest.raises(ChainError, match="doesn't exist"):
        absent.fetch(bytes(32), 1)
    with pytest.raises(ChainError, match="doesn't exist"):
        absent.has(bytes(32))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(ChainError, match="credentials"):
        store_at(seaweed).fetch(bytes(32), 1)


def test_no_credentials(seaweed, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(ConfigError, match="AWS_ACCESS_KEY_ID"):
        store_at(seaweed).stage(b"an update")


def test_an_unreachable_store_is_an_error_or_a_wait(monkeypatch):
    monkeypatch.setattr(patience, "GIVE_UP_SECONDS", 0.1)
    monkeypatch.setattr(patience, "QUIET_SECONDS", 0.1)
    with socket.socket() as not_listening, ThreadPoolExecutor() as pool:
        not_listening.bind(("127.0.0.1", 0))
        config = S3Config(bucket=BUCKET, endpoint_url=f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(ChainError, match="doesn't answer"):
            S3Store(config, patient=False).fetch(bytes(32), 1)
        store = S3Store(config, patient=True)
        future = pool.submit(store.fetch, bytes(32), 1)
        try:
            assert BUCKET in until(lambda: store.patience.waiting_for) and not future.done()
        finally:
            store.close()


@pytest.mark.parametrize(
    "settings",
    [{"bucket": "s3://payloads"}, {"bucket": "b", "endpoint_url": "https://key:secret@s3.example"}],
)
def test_bad_settings(settings):
    with pytest.raises(ValidationError, match="must"):
        S3Config(**settings)


def test_a_missing_extra_names_its_install_command():
    program = "import sys; sys.modules['boto3'] = None; import fedseal.node.payloads.s3"
    outcome = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install 'fedseal[s3]'" in outcome.stderr.splitlines()[-1]
