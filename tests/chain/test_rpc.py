import datetime
import ipaddress
import logging
import socket
import ssl
import traceback
from base64 import b64encode

import pytest
import urllib3
from chain.echo import REFUSED, connect, numbers, until
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import ValidationError
from support.flaky_proxy import FlakyProxy, error

from fedseal.node.chain import connection
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.chain.rpc import Behind, Refused, Reverted
from fedseal.node.errors import ChainError, ConfigError

SECRET = "s3cr3t-9f8e7d"


@pytest.fixture
def proxy(devnet):
    with FlakyProxy(devnet.url, throttle=0, drop=0) as steady:
        yield steady


def everything_said(raised, caplog):
    return "".join(traceback.format_exception(raised.value)) + caplog.text


def test_reads(echo):
    assert echo.rpc.chain_id == 31337 and echo.rpc.gas_price() > 0
    assert echo.rpc.balance(echo.address) == 0 and len(echo.rpc.code(echo.address)) == 29
    assert echo.rpc.call(echo.address, b"1") == b""
    with pytest.raises(Reverted) as raised:
        echo.rpc.call(echo.address, REFUSED)
    assert raised.value.data == REFUSED


def test_logs_by_topic_and_never_past_the_head(echo):
    echo.sender.send(*echo.say(1, 2, 3))
    one, three, head = (1).to_bytes(32), (3).to_bytes(32), echo.rpc.head()
    assert numbers(echo.rpc.logs([echo.address], 0, head, [one])) == [1]
    assert numbers(echo.rpc.logs([echo.address], 0, head, [[one, three]])) == [1, 3]
    with pytest.raises(Behind):
        echo.rpc.logs([echo.address], 0, head + 1)


def test_the_log_range_is_learned_once_and_a_lasting_refusal_is_raised(echo, proxy):
    echo.mine(200)
    rpc = connect(proxy.url)
    rpc.logs([echo.address], 0, 200)
    assert proxy.counts.pop("capped") > 0
    rpc.logs([echo.address], 0, 200)
    assert proxy.counts["capped"] == 0
    proxy.log_range = 0
    with pytest.raises(Refused, match="exceeds the limit"):
        rpc.logs([echo.address], 0, 200)


def test_a_batch_keeps_its_order_when_the_node_caps_and_shuffles_it(echo, proxy):
    echo.mine(20)
    proxy.batch_size = 3
    blocks = connect(proxy.url).batch([("eth_getBlockByNumber", hex(n), False) for n in range(20)])
    assert [int(block["number"], 16) for block in blocks] == list(range(20))


def test_a_rate_limit_inside_a_reply_is_waited_out(proxy):
    proxy.intercept = lambda call: (
        error("rate limit reached", -32005) if proxy.counts["requests"] < 3 else None
    )
    assert connect(proxy.url).chain_id == 31337


def test_a_command_gives_up_without_showing_the_urls_secrets(closed_port, hurry, caplog):
    caplog.set_level(logging.DEBUG)
    rpc = connect(f"http://me:{SECRET}@127.0.0.1:{closed_port}/v3/{SECRET}?key={SECRET}")
    with pytest.raises(
        ChainError, match=rf"127.0.0.1:{closed_port} doesn't answer \(Connection ref"
    ) as raised:
        rpc.head()
    assert SECRET not in everything_said(raised, caplog) + repr(rpc.endpoint)


def test_a_command_gives_up_on_a_silent_server(hurry, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_TIMEOUT", urllib3.Timeout(0.2))
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ChainError, match="timed out"):
        connect(f"http://127.0.0.1:{silent.getsockname()[1]}").head()


def test_a_daemon_waits_and_says_so_once(proxy, background, hurry, caplog):
    proxy.throttle = 1
    rpc = connect(proxy.url, patient=True)
    futures = [background(rpc.head) for _ in range(3)]
    until(lambda: proxy.counts["throttled"] > 18)
    proxy.throttle = 0
    assert [future.result(60) for future in futures] == [0, 0, 0]
    assert len(caplog.records) == 1 and "HTTP 429" in caplog.text


def test_closing_ends_a_daemons_wait(closed_port, background, hurry):
    rpc = connect(f"http://127.0.0.1:{closed_port}", patient=True)
    future = background(rpc.head)
    until(lambda: rpc.patience.waiting_for)
    rpc.close()
    assert isinstance(future.exception(60), ChainError)


def test_a_server_that_echoes_secrets_is_censored(proxy, caplog):
    caplog.set_level(logging.DEBUG)
    proxy.intercept = lambda call: error(f"key {SECRET} and token {SECRET[::-1]} expired\x1b[2J")
    with pytest.raises(Refused, match=r"key \*\*\* and token \*\*\* expired\[2J") as raised:
        connect(f"{proxy.url}/v3/{SECRET}", token=SECRET[::-1]).head()
    assert proxy.last_target == f"/v3/{SECRET}" and SECRET not in everything_said(raised, caplog)


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n", "Bearer {}\n"])
def test_a_token(proxy, tmp_path, saved):
    proxy.required_headers = {"Authorization": f"Bearer {SECRET}"}
    (tmp_path / "token").write_text(saved.format(SECRET))
    assert connect(proxy.url, token_file=tmp_path / "token").head() == 0
    with pytest.raises(ChainError, match="denies access"):
        connect(proxy.url, patient=True, token="wrong").head()


def test_a_password_in_the_url(proxy):
    proxy.required_headers = {"Authorization": f"Basic {b64encode(b'me:p@ss').decode()}"}
    assert connect(proxy.url.replace("//", "//me:p%40ss@")).head() == 0


def test_an_http_proxy(proxy, closed_port):
    proxy.required_headers = {"Proxy-Authorization": f"Basic {b64encode(b'me:pass').decode()}"}
    url = f"http://127.0.0.1:{closed_port}/rpc"
    assert connect(url, proxy=proxy.url.replace("//", "//me:pass@")).head() == 0
    assert proxy.last_target == url


def test_the_environments_proxy_applies_except_to_this_machine(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", "inside.example")
    assert Endpoint(url="https://rpc.example").proxy_url() == "http://proxy.example:3128"
    assert Endpoint(url="https://inside.example").proxy_url() is None
    assert Endpoint(url="https://127.0.0.1:8545").proxy_url() is None


def test_a_private_ca(devnet, tmp_path):
    ca_file, tls = make_certificates(tmp_path)
    with FlakyProxy(devnet.url, throttle=0, drop=0, tls=tls) as secured:
        assert connect(secured.url, ca_file=ca_file).head() == 0
        with pytest.raises(ChainError, match=r"isn't trusted.*rpc\.ca_file"):
            connect(secured.url, patient=True).head()


@pytest.mark.parametrize("setting", ["token_file", "ca_file"])
def test_a_missing_file_is_named(tmp_path, closed_port, setting):
    with pytest.raises(ConfigError, match=f"rpc.{setting} .*absent"):
        connect(f"https://127.0.0.1:{closed_port}", **{setting: tmp_path / "absent"})


@pytest.mark.parametrize(
    "settings",
    [
        {"url": f"rpc.example/{SECRET}"},
        {"url": f"http://me:{SECRET}/x@rpc.example"},
        {"url": f"wss://rpc.example/{SECRET}"},
        {"url": "http://rpc.example", "tokn": SECRET},
        {"url": "http://rpc.example", "token": SECRET, "token_file": "token"},
    ],
)
def test_bad_settings_are_refused_without_being_shown(settings):
    with pytest.raises(ValidationError) as raised:
        Endpoint(**settings)
    assert SECRET not in str(raised.value)


def make_certificates(folder):
    """A self-signed certificate for 127.0.0.1, and a server's TLS context that presents it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Test CA"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    return folder / "ca.pem", tls
