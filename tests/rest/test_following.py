"""The index and its streams, while the chain moves on, goes down and is reorganised."""

from contextlib import ExitStack
from itertools import islice

import pytest
from support.federations import wait_for
from support.flaky_proxy import FlakyProxy, error
from support.watching import ESCAPES, FORMULA, MARKUP, event_stream, read, served

from fedseal.node.rest import app, feed, index, keeper


@pytest.fixture
def proxy(devnet):
    with FlakyProxy(devnet.url, throttle=0, drop=0) as made:
        yield made


@pytest.fixture
def saving(monkeypatch):
    monkeypatch.setattr(index, "EVENTS_BETWEEN_SAVES", 1)


def submitted(client):
    return read(client, "/v1/status")["submitted"]


def test_status_has_the_deadline_and_who_is_awaited(scripted, tmp_path):
    scripted.submit(3)
    scripted.wait(1000)
    with served(scripted.invite, tmp_path) as client:
        status = read(client, "/v1/status")
    assert (status["phase"], status["submitted"]) == ("train", ["west"])
    assert status["awaited"] == [MARKUP, FORMULA, ESCAPES]
    assert 2000 < status["seconds_left"] <= 2602


def test_a_site_that_validates_but_no_longer_trains_is_absent(scripted, tmp_path):
    scripted.submit(0)
    scripted.close_round_late()
    with served(scripted.invite, tmp_path) as client:
        status = read(client, "/v1/status")
    assert (status["state"], status["awaited"]) == ("waiting", [FORMULA, ESCAPES, "west"])
    assert [member["state"] for member in status["members"]] == ["ready", "absent", "absent", "absent"]


def test_a_stream_resumes_without_a_gap_or_a_repeat_even_on_a_new_server(scripted, tmp_path):
    with served(scripted.invite, tmp_path) as client, event_stream(client) as stream:
        scripted.submit(0)
        first = next(stream)
    assert first["data"].items() >= {"event": "UpdateSubmitted", "round": 1, "trainer": 0}.items()
    scripted.submit(1)
    with served(scripted.invite, tmp_path) as client, event_stream(client, first["id"]) as stream:
        scripted.submit(2)
        assert [each["data"]["trainer"] for each in islice(stream, 2)] == [1, 2]


def test_id_0_replays_all_events(scripted, tmp_path):
    with served(scripted.invite, tmp_path) as client, event_stream(client, "0") as stream:
        events = [each["data"] for each in islice(stream, len(scripted.events))]
    assert [each["event"] for each in events] == [type(each).__name__ for each in scripted.events]
    latest = {each["event"]: each for each in events}
    assert (latest["RunProposed"]["pool"], latest["RoundStarted"]["sampled"]) == (str(10**18), [0, 1, 2, 3])


@pytest.mark.parametrize("last_id", ["0", "999-00000000"])
def test_a_stream_that_cannot_resume_says_so_and_goes_on(scripted, tmp_path, monkeypatch, last_id):
    monkeypatch.setattr(feed, "KEPT_EVENTS", 3)
    with served(scripted.invite, tmp_path) as client, event_stream(client, last_id) as stream:
        assert next(stream)["event"] == "reset"
        scripted.submit(2)
        assert next(stream)["data"]["trainer"] == 2


def test_streams_are_limited_and_a_closed_one_frees_its_place(scripted, tmp_path, monkeypatch):
    monkeypatch.setattr(app, "MAX_STREAMS", 3)
    with served(scripted.invite, tmp_path) as client:
        with ExitStack() as stack:
            streams = [stack.enter_context(event_stream(client)) for _ in range(3)]
            assert client.get("/v1/events").json()["error"]["code"] == "too-many-requests"
            scripted.submit(1)
            assert [next(stream)["data"]["trainer"] for stream in streams] == [1, 1, 1]
        wait_for(lambda: "fedseal_event_streams 0.0" in client.get("/metrics").text)


def test_a_reorg_replaces_the_picture_and_resets_streams(scripted, tmp_path):
    """The new branch has as many events as the old, so an id that only counted them would pass for valid."""
    with served(scripted.invite, tmp_path) as client, event_stream(client) as stream:
        with scripted.undone():
            scripted.submit(0)
            lost = next(stream)
            assert submitted(client) == [MARKUP]
        scripted.submit(3)
        assert next(stream)["event"] == "reset"
        wait_for(lambda: submitted(client) == ["west"])
        with event_stream(client, lost["id"]) as resumed:
            assert next(resumed)["event"] == "reset"


def test_a_restart_reads_only_the_new_blocks(scripted, proxy, tmp_path, saving):
    scripted.submit(0)
    with served(scripted.invite, tmp_path) as client:
        before, block = read(client, "/v1/runs/1"), read(client, "/v1/federation")["block"]
    scripted.submit(3)
    asked = []
    proxy.intercept = lambda call: asked.extend(call["params"]) if call["method"] == "eth_getLogs" else None
    with served(scripted.invite, tmp_path, rpc=proxy.url) as client:
        assert (submitted(client), read(client, "/v1/runs/1")) == ([MARKUP, "west"], before)
        for path in ("members", "runs/1/rounds", "runs/1/rounds/1", "runs/1/explanations"):
            read(client, f"/v1/{path}")
    assert [int(query["fromBlock"], 16) for query in asked] == [block + 1]


def test_a_stored_index_gives_the_same_ledger(finished, tmp_path, saving):
    link = finished.simulation.link
    index.Index(link.invite, link.endpoint, tmp_path).refresh()
    stored = index.Index(link.invite, link.endpoint, tmp_path)
    jobs = [(job.stage, list(job.mean)) for job in stored.ledger.run().jobs.values()]
    assert jobs == [(job.stage, list(job.mean)) for job in finished.run.jobs.values()]
    for number, ended in stored.ledger.run().rounds.items():
        assert vars(ended) | {"checks": None} == vars(finished.run.rounds[number]) | {"checks": None}


def test_an_index_from_before_a_reorg_is_dropped(scripted, tmp_path, saving):
    with scripted.undone():
        scripted.submit(0)
        with served(scripted.invite, tmp_path) as client:
            assert submitted(client) == [MARKUP]
    scripted.submit(3)
    with served(scripted.invite, tmp_path) as client:
        assert submitted(client) == ["west"]


def test_a_damaged_index_is_read_again(scripted, tmp_path, saving):
    scripted.submit(3)
    with served(scripted.invite, tmp_path):
        [file] = tmp_path.glob("*.index")
    file.write_bytes(file.read_bytes()[:-100])
    with served(scripted.invite, tmp_path) as client:
        assert submitted(client) == ["west"]


def test_health_fails_while_the_chain_is_down_and_the_rest_still_answers(scripted, proxy, tmp_path):
    with served(scripted.invite, tmp_path, rpc=proxy.url) as client:
        assert read(client, "/health")["healthy"]
        proxy.drop = 1
        wait_for(lambda: "can't be read" in client.get("/health").text)
        scripted.submit(3)
        failure = client.get("/health")
        assert failure.status_code == 503 and proxy.url not in failure.text
        assert submitted(client) == [] and "fedseal_chain_up 0.0" in client.get("/metrics").text
        proxy.drop = 0
        wait_for(lambda: client.get("/health").is_success)
        assert submitted(client) == ["west"]


@pytest.mark.parametrize("answer", [{"result": [{"address": 1}]}, error("no logs here")])
def test_health_fails_on_logs_that_cannot_be_read_and_none_is_skipped(scripted, proxy, tmp_path, answer):
    with served(scripted.invite, tmp_path, rpc=proxy.url) as client:
        proxy.intercept = lambda call: answer if call["method"] == "eth_getLogs" else None
        scripted.submit(3)
        wait_for(lambda: "can't be read" in client.get("/health").text)
        proxy.intercept = lambda call: None
        wait_for(lambda: submitted(client) == ["west"])


def test_health_fails_when_the_index_lags(scripted, proxy, tmp_path, monkeypatch):
    """A replica may answer every request, and never have the newest logs."""
    with served(scripted.invite, tmp_path, rpc=proxy.url) as client:
        proxy.intercept = lambda call: {"result": "0x1"} if call["method"] == "eth_blockNumber" else None
        scripted.submit(3)
        wait_for(lambda: proxy.counts["eth_blockNumber"] > 8)
        monkeypatch.setattr(keeper, "STALE_SECONDS", 2)
        assert "last caught up" in client.get("/health").json()["error"]["message"]
        proxy.intercept = lambda call: None
        wait_for(lambda: client.get("/health").is_success)
        assert submitted(client) == ["west"]
