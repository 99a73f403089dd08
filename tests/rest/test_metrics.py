"""Prometheus metrics, from `serve` and from `node`."""

import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from support.commands import free_port
from support.federations import wait_for
from support.watching import ESCAPES, FAULTY, KILLED, client_of, read, served, site_folder

from fedseal.node.site.keystore import Identity

ROOT = Path(__file__).parents[2]


def scrape(client):
    """Each sample's value, by its name less the prefix and then its labels' values in alphabetical order."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return {
        (
            sample.name.removeprefix("fedseal_"),
            *(value for _, value in sorted(sample.labels.items())),
        ): sample.value
        for family in families
        for sample in family.samples
        if sample.name.startswith("fedseal_")
    }


def test_serve_counts_rounds_verdicts_and_absences(public):
    samples = scrape(public)
    assert samples["rounds_total", "updated", "1"] == 4 and samples["run_state", "1", "ended"] == 1
    assert (samples["updates_total", FAULTY, "1", "refused"], samples["member_suspended", FAULTY, "1"]) == (
        3,
        1,
    )
    assert (samples["updates_total", KILLED, "1", "late"], samples["member_present", KILLED, "1"]) == (2, 0)
    assert samples["score", "accuracy", "1"] == read(public, "/v1/runs/1")["metrics"]["accuracy"]
    assert scrape(public)["rounds_total", "updated", "1"] == 4


def test_counters_follow_the_chain_through_a_reorg(scripted, tmp_path):
    late = ("updates_total", ESCAPES, "1", "late")
    with served(scripted.invite, tmp_path) as client:
        assert scrape(client)[late] == 0
        with scripted.undone():
            scripted.close_round_late()
            wait_for(lambda: scrape(client)[late] == 1)
        wait_for(lambda: scrape(client)[late] == 0)


def test_a_node_serves_the_same_metrics(scripted, shell, tmp_path):
    password, port = site_folder(tmp_path, scripted.invite, "onlooker", Identity()), free_port()
    shell.fork(tmp_path, "node", "--metrics-port", port, **password).wait_to_say("Started as")
    with client_of(f"http://127.0.0.1:{port}") as node, served(scripted.invite, tmp_path) as server:
        scripted.close_round_late()
        for client in (node, server):
            wait_for(lambda client=client: scrape(client).get(("rounds_total", "too-few-submitted", "1")))
        ours, theirs = scrape(node), scrape(server)
    assert theirs.keys() - ours.keys() == {("index_age_seconds",), ("event_streams",)}
    assert ours.items() <= theirs.items()


def test_the_manual_and_the_alert_rules_name_real_metrics(scripted, tmp_path):
    with served(scripted.invite, tmp_path) as client:
        names = set(re.findall(r"^# TYPE (fedseal_\w+)", client.get("/metrics").text, re.M))
    documented, alerting = (
        set(re.findall(r"\bfedseal_\w+", (ROOT / file).read_text()))
        for file in ("docs/rest.md", "examples/prometheus/alerts.yml")
    )
    assert documented == names and set() < alerting <= names
