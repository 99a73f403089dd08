"""`fedseal status`."""

import json
import re
import sys

from support.flaky_proxy import FlakyProxy
from support.watching import ESCAPES, FAULTY, FORMULA, KILLED, MARKUP, onlooker, read, site_folder

from fedseal.node.admin.deploy import deploy_federation
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.config.federation import FederationConfig
from fedseal.node.site.keystore import Identity

SPELT_OUT = r"\x1b]0;title\x07\x1b[2J\n[bold]ward"


def status(shell, folder, *options, **variables):
    job = shell.fork(folder, "status", *options, **variables)
    assert job.finish() == 0, job.output
    return job.output


def test_it_names_verdicts_and_absentees_and_loads_neither_torch_nor_web3(finished, shell, tmp_path):
    command = [sys.executable, "-X", "importtime", "-c", "from fedseal.node.cli.main import main; main()"]
    job = shell.start([*command, "status"], onlooker(tmp_path, finished.invite))
    assert job.finish() == 0, job.output
    imported = set(re.findall(r"^import time:.*\| +(\w+)", job.output, re.M))
    assert "rich" in imported and imported.isdisjoint({"torch", "web3", "tenseal", "fastapi"})

    assert "Run 1, round 3 of 3: ended\nThe run is complete." in job.output
    rows = [re.split(" {2,}", line) for line in job.output.splitlines()]
    assert ["2", KILLED, "late", "sent nothing by the deadline (a strike)"] in rows
    [reason] = (row[3] for row in rows if row[:3] == ["2", FAULTY, "oversized"])
    assert re.fullmatch(r"its norm, [\d,.]+, is over 1.5 times the bound, [\d.]+ \(a strike\)", reason)
    assert [row[3] for row in rows if row[0] == FAULTY] == ["0/3, suspended until round 9"]


def test_json_is_what_rest_says(public, finished, shell, tmp_path):
    report = json.loads(status(shell, onlooker(tmp_path, finished.invite), "--json", "--rounds", 2))
    assert report.items() >= read(public, "/v1/status").items()
    assert report["details"] == read(public, "/v1/runs/1")
    assert [each["round"] for each in report["history"]] == [2, 3]


def test_names_stay_text_in_a_terminal(scripted, shell, tmp_path):
    scripted.close_round_late()
    folder, terminal = (
        onlooker(tmp_path, scripted.invite),
        {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "200"},
    )
    coloured = status(shell, folder, **terminal, NO_COLOR="")
    text = re.sub(r"\x1b\[[\d;]*m", "", coloured)
    assert text != coloured and text.replace("\n", "").isprintable()
    assert f"Absent: {MARKUP}, {FORMULA}, {SPELT_OUT}, west." in text
    assert re.search(rf"^1 +{re.escape(SPELT_OUT)} +late", text, re.M)

    document = status(shell, folder, "--json")
    assert "\x1b" not in document and ESCAPES in json.loads(document)["awaited"]


def test_watch_follows_the_round_through_an_outage(scripted, devnet, shell, tmp_path):
    folder = onlooker(tmp_path, scripted.invite)
    with FlakyProxy(devnet.url, throttle=0, drop=0) as proxy:
        piped = shell.fork(folder, "status", "--watch", "--rpc", proxy.url)
        drawn = shell.fork(folder, "status", "--watch", FORCE_COLOR="1", TERM="xterm", COLUMNS="200")
        piped.wait_to_say("0 of 4 trainers have submitted")
        proxy.drop = 1
        piped.wait_to_say("This may be out of date")
        scripted.submit(3)
        proxy.drop = 0
        for job in (piped, drawn):
            job.wait_to_say("1 of 4 trainers have submitted")
            job.process.terminate()
            assert job.finish() == 130 and "Traceback" not in job.output and "\x1b]0" not in job.output
    assert "\x1b" not in piped.output and "\x1b[2K" in drawn.output


def test_a_site_learns_how_long_its_gas_lasts_without_its_password(scripted, shell, tmp_path):
    site_folder(tmp_path, scripted.invite, "west", Identity())
    assert re.search(r"west has gas for about [\d,]+ more rounds", status(shell, tmp_path))


def test_no_run_and_no_such_run(devnet, shell, tmp_path):
    folder = onlooker(tmp_path, deploy_federation(FederationConfig(rpc=Endpoint(url=devnet.url)), Identity()))
    assert "has no run yet" in status(shell, folder)
    job = shell.fork(folder, "status", "--run", 2)
    assert job.finish() == 3 and job.output.startswith("Error: This federation has no run yet.")
