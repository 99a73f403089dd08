"""The routes, on a real run in which one site was faulty and another was killed."""

import csv
import io
import re
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)
from support.federations import wait_for
from support.watching import FAULTY, FORMULA, HONEST, KILLED, MARKUP, read, served

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
FUZZING = settings(
    max_examples=50,
    deadline=None,
    derandomize=True,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def test_a_round_names_who_was_refused_and_who_was_absent(public, finished):
    ended = read(public, "/v1/runs/1/rounds/2")
    assert (ended["accepted"], ended["rejected"], ended["absent"]) == (HONEST, [FAULTY], [KILLED])
    assert ended["model"] == "0x" + finished.run.rounds[2].model.hex()
    updates = {update["trainer"]: update for update in ended["updates"]}
    assert (updates[FAULTY]["verdict"], updates[FAULTY]["strike"]) == ("oversized", True)
    assert updates[FAULTY]["norm"] > 1.5 * ended["bound"] > updates["north"]["norm"] > 0
    assert (updates[KILLED]["state"], updates[KILLED]["norm"]) == ("late", None)


def test_current_stands_for_the_latest(public):
    assert read(public, "/v1/runs/current/rounds/current")["round"] == 3
    status = read(public, "/v1/status")
    assert status == read(public, "/v1/runs/current/status")
    assert (status["state"], status["round"], status["absent"]) == ("ended", 3, [KILLED])


def test_standings_show_pay_and_suspension(public):
    standings = {member["name"]: member for member in read(public, "/v1/runs/1")["members"]}
    owed = {member["name"]: member["owed"] for member in read(public, "/v1/members")["items"]}
    assert [owed[name] for name in standings] == [member["earned"] for member in standings.values()]
    assert int(owed["north"]) > int(owed[KILLED]) > int(owed[FAULTY]) == 0
    assert standings[FAULTY]["returns_at"] == 9
    assert (standings[KILLED]["strikes"], standings[KILLED]["present"]) == (2, False)


def test_a_round_s_gas_is_that_of_its_transactions_and_payloads(public, finished):
    wait_for(lambda: read(public, "/v1/runs/1/rounds/1")["costs"]["train"]["gas"])
    rpc, ended = finished.simulation.link.rpc, read(public, "/v1/runs/1/rounds/1")
    used = dict.fromkeys(("train", "check", "open", "ended"), 0)
    for each in ended["transactions"]:
        used[each["phase"]] += int(rpc.request("eth_getTransactionReceipt", each["hash"])["gasUsed"], 16)
    costs = ended["costs"]
    assert costs["check"]["gas"] == used["check"] > 0
    assert costs["train"]["bytes"] == 5 * finished.run.terms.update_size
    # Calldata costs 40 gas a byte, or 10 for a zero.
    assert 38 < (costs["train"]["gas"] - used["train"]) / costs["train"]["bytes"] < 42
    assert costs["open"]["gas"] > used["open"]


@pytest.mark.parametrize(("order", "numbers"), [("oldest", [0, 1, 2, 3]), ("newest", [3, 2, 1, 0])])
@pytest.mark.parametrize("limit", [1, 3, 4])
def test_pages_give_each_item_once(public, order, numbers, limit):
    seen, offset = [], 0
    while offset is not None:
        page = read(public, "/v1/runs/1/rounds", offset=offset, limit=limit, order=order)
        assert page["total"] == 4 and 0 < len(page["items"]) <= limit
        seen, offset = seen + [item["round"] for item in page["items"]], page["next_offset"]
    assert seen == numbers
    assert read(public, "/v1/runs/1/rounds", offset=4) == {"items": [], "total": 4, "next_offset": None}


@pytest.mark.parametrize(
    ("method", "path", "headers", "status", "code", "words"),
    [
        ("GET", "/v1/runs/2", {}, 404, "not-found", "from 1 to 1"),
        ("GET", "/v1/runs/1/rounds/4", {}, 404, "not-found", "from 0 to 3"),
        ("GET", "/v1/runs/1/explanations/0", {}, 404, "not-found", "from 1 to 2"),
        ("GET", "/v1/runs/latest", {}, 400, "bad-request", "run"),
        ("GET", "/v1/runs?limit=201", {}, 400, "bad-request", "200"),
        ("GET", "/v1/events", {"Last-Event-ID": "-1"}, 400, "bad-request", "last-event-id"),
        ("GET", "/v2", {}, 404, "not-found", "/openapi.json"),
        ("GET", "/static/missing.js", {}, 404, "not-found", "/openapi.json"),
        ("POST", "/v1/runs", {}, 405, "method-not-allowed", "GET"),
        ("GET", "/v1/status", {"Host": "rebound.example"}, 421, "misdirected-request", "loopback"),
    ],
)
def test_every_error_has_one_shape(public, method, path, headers, status, code, words):
    response = public.request(method, path, headers=headers)
    message = response.json()["error"]["message"]
    assert response.status_code == status and words in message
    assert response.json() == {"error": {"status": status, "code": code, "message": message}}


def test_names_stay_text_in_csv(scripted, tmp_path):
    with served(scripted.invite, tmp_path) as client:
        text = client.get("/v1/runs/1/updates.csv").content.decode("utf-8-sig")
    names = [row["trainer"] for row in csv.DictReader(io.StringIO(text))]
    assert names == [MARKUP, f"'{FORMULA}", r"\x1b]0;title\x07\x1b[2J\n[bold]ward", "west"]


def test_csv_has_each_round_s_updates(public):
    text = public.get("/v1/runs/1/updates.csv").content.decode("utf-8-sig")
    rows = [row for row in csv.DictReader(io.StringIO(text)) if row["round"] == "2"]
    updates = read(public, "/v1/runs/1/rounds/2")["updates"]
    assert [row["state"] for row in rows] == ["accepted"] * 3 + ["refused", "late"]
    assert [float(row["norm"]) if row["norm"] else None for row in rows] == [each["norm"] for each in updates]


@pytest.mark.parametrize("with_key", [False, True])
def test_schemathesis_finds_no_answer_off_the_schema(finished, tmp_path, with_key):
    """A stream never ends, so test_following.py has /v1/events. A key changes only the explanations."""
    with served(finished.invite, tmp_path, finished.simulation.admin if with_key else None) as client:
        schema = schemathesis.openapi.from_dict(read(client, "/openapi.json"))
        origin, headers, answered = client.server.origin, dict(client.headers), set()
        paths = set(schema) - {"/v1/events"}
        paths = {path for path in paths if "explanations" in path} if with_key else paths

        def check(case):
            response = case.call_and_validate(base_url=origin, headers=headers, checks=CHECKS, timeout=60)
            answered.add((case.path, response.status_code))

        for operation in (schema[path]["GET"] for path in sorted(paths)):
            check(operation.Case(path_parameters={"run": "1", "round": "2", "id": "2"}))
            for mode in schemathesis.GenerationMode if list(operation.iter_parameters()) else ():
                FUZZING(given(operation.as_strategy(generation_mode=mode))(check))()
    assert {path for path, status in answered if status == 200} == paths
    assert {status for _, status in answered} == {200, 400, 404}


def test_the_manual_lists_every_route(public):
    manual = (Path(__file__).parents[2] / "docs" / "rest.md").read_text()
    listed = re.findall(r"^\| `(/[^`]+)` \|", manual, re.M)
    assert sorted(listed) == sorted(read(public, "/openapi.json")["paths"])
