"""`fedseal serve` as a command: what needs a key, what needs a token, and TensorBoard."""

import re
import socket
import struct

import pytest
from support.watching import (
    CLASSES,
    COLUMNS,
    EXPLAINED,
    client_of,
    onlooker,
    read,
    served,
    site_folder,
)
from tensorboardX.proto.event_pb2 import Event

from fedseal.node.site.keystore import Identity


def dashboard_of(job):
    job.wait_to_say("Dashboard: ")
    return re.search(r"Dashboard: (\S+)/(?:#token=(\S+))?", job.output).groups()


def everything(client):
    paths = set(read(client, "/openapi.json")["paths"]) - {"/v1/events"}
    return {path.format(run=1, round=2, id=job) for path in paths for job in (1, 2)}


def test_nothing_private_is_shown_without_a_key(public, finished):
    text = "".join(public.get(path).raise_for_status().text for path in everything(public))
    assert [word for word in ("resting pulse", *CLASSES, "build_model") if word in text] == []
    rows = read(public, "/v1/runs/1/explanations/2")["rows"]
    assert [(row["label"], row["cells"], row["image"]) for row in rows] == [(None, None, None)] * 2
    assert [row["values"] for row in rows] == finished.explanation.values.tolist()


def test_a_key_from_outside_the_run_shows_no_more(public, finished, tmp_path):
    with served(finished.invite, tmp_path, Identity()) as client:
        assert read(client, "/v1/runs/1/explanations/2") == read(public, "/v1/runs/1/explanations/2")


def test_a_member_s_key_adds_names_and_rows_behind_a_token(finished, shell, tmp_path):
    password = site_folder(tmp_path, finished.invite, "north", finished.simulation.identities["north"])
    origin, token = dashboard_of(shell.fork(tmp_path, "serve", "--with-key", "--port", 0, **password))
    with (
        client_of(origin) as bare,
        client_of(origin, token[:-1]) as wrong,
        client_of(origin, token) as client,
    ):
        for path in (everything(bare) | {"/v1/events"}) - {"/health"}:
            assert (bare.get(path).status_code, wrong.get(path).status_code) == (401, 401), path
        assert bare.get("/health").is_success and bare.get("/").is_success
        importance, instances = (read(client, f"/v1/runs/1/explanations/{job}") for job in (1, 2))

    assert (instances["feature_names"], instances["scale"]) == (COLUMNS, "probability")
    assert [row["label"] for row in instances["rows"]] == finished.explanation.labels
    pulses = [float(row["cells"][3]) for row in instances["rows"]]
    assert pulses == pytest.approx(EXPLAINED.raw()[:, 3], rel=1e-2)
    assert [row["label"] for row in importance["rows"]] == CLASSES
    assert [row["values"] for row in importance["rows"]] == finished.importance.values.tolist()


def test_a_chosen_token_is_required_and_not_printed(finished, shell, tmp_path):
    folder, token = onlooker(tmp_path, finished.invite), "sixteen-letters!"
    job = shell.fork(folder, "serve", "--port", 0, FEDSEAL_SERVE_TOKEN=token)
    origin, _ = dashboard_of(job)
    with client_of(origin) as bare, client_of(origin, token) as client:
        assert (bare.get("/v1/status").status_code, client.get("/v1/status").status_code) == (401, 200)
    assert origin.startswith("http://127.0.0.1:") and token not in job.output
    short = shell.fork(folder, "serve", "--port", 0, FEDSEAL_SERVE_TOKEN=token[1:])
    assert short.finish() == 3 and "at least 16 characters" in short.output


def test_a_busy_port_is_one_message(finished, shell, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        job = shell.fork(onlooker(tmp_path, finished.invite), "serve", "--port", taken.getsockname()[1])
        assert job.finish() == 3
    assert re.fullmatch(r"Error: Port \d+ on 127.0.0.1 is busy. .*--port.\n", job.output)


def test_tensorboard_gets_each_round_s_scores(public, finished, shell, tmp_path):
    job = shell.fork(onlooker(tmp_path, finished.invite), "serve", "--port", 0, "--tensorboard", "board")
    dashboard_of(job)
    job.process.terminate()
    assert job.finish() == 0, job.output

    [file] = (tmp_path / "board" / "run-1").iterdir()
    scalars = {
        (value.tag, event.step): value.simple_value
        for event in records(file)
        for value in event.summary.value
    }
    for ended in read(public, "/v1/runs/1/rounds", offset=1)["items"]:
        assert scalars["accuracy", ended["round"]] == pytest.approx(ended["metrics"]["accuracy"])
        north = ended["updates"][0]["metrics"]
        assert scalars["loss_by_site/north", ended["round"]] == pytest.approx(north["loss"])
    assert [scalars["accepted", number] for number in (1, 2, 3)] == [4, 3, 3]


def records(file):
    """TFRecord frames each event with a length and two checksums."""
    data = file.read_bytes()
    while data:
        [length] = struct.unpack_from("<Q", data)
        yield Event.FromString(data[12 : 12 + length])
        data = data[16 + length :]
