"""The dashboard in Chromium."""

import os
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from support.federations import PATIENCE_SECONDS, as_admin, wait_for
from support.flaky_proxy import FlakyProxy
from support.models import HEAD, model_code
from support.watching import (
    COLUMNS,
    FAULTY,
    KILLED,
    Scripted,
    explain_last_model,
    five_sites,
    pass_the_deadline,
    served,
    until_only_one_is_awaited,
)

from fedseal.node.admin.deploy import deploy_federation
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.config.federation import FederationConfig
from fedseal.node.site.keystore import Identity

CHROMIUM = shutil.which("chromium")
VIEWS = ("Overview", "Rounds", "Members", "Explanations")
PHONE = {"width": 360, "height": 740}

IMAGE_RUN = """
[schema]
kind = "image"
channels = 1
height = 14
width = 14
classes = ["0", "1"]
"""
REDNESS_BY_HALF = """canvas => [0, 1].map(half => {
    const { width, height } = canvas;
    const { data } = canvas.getContext("2d").getImageData(0, (half * height) / 2, width, height / 2);
    return data.reduce((sum, level, at) => sum + level * [1, 0, -1, 0][at % 4], 0);
})"""

pytestmark = pytest.mark.skipif(
    CHROMIUM is None and "CI" not in os.environ, reason="needs Chromium: apt-get install chromium"
)
expect.set_options(timeout=1000 * PATIENCE_SECONDS / 3)


@contextmanager
def browsing(url):
    """No page may fail, open a dialog, or ask anything of another server."""
    with sync_playwright() as playwright:
        page, mishaps = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.on("pageerror", mishaps.append)
        page.on("dialog", mishaps.append)
        page.on("console", lambda message: "Content Security" in message.text and mishaps.append(message))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or mishaps.append(request))
        page.goto(url)
        yield page
        assert mishaps == []


def visit(page, view):
    page.get_by_role("link", name=view).click()
    expect(page.locator(f"#{view.lower()}")).to_be_visible()
    assert page.locator("main img").count() == 0


def member(page, name):
    return page.locator("#member-states li", has_text=name)


def cell(page, name, number):
    return page.get_by_role("grid").get_by_label(f"{name}, round {number}:")


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_it_follows_a_live_run_and_names_the_faulty_and_the_killed_trainer(tmp_path):
    with (
        five_sites(tmp_path) as simulation,
        served(simulation.link.invite, tmp_path, simulation.admin) as client,
        browsing(client.server.url) as page,
    ):
        contracts = simulation.link.contracts
        until_only_one_is_awaited(simulation, 2)
        simulation.processes.kill(KILLED)
        expect(page.locator("#summary")).to_have_text(
            f"4 of 5 trainers have submitted. Waiting for {KILLED}."
        )
        expect(member(page, KILLED)).to_contain_text("awaited")
        expect(page.locator("[aria-current=step]")).to_contain_text("train")
        shown = page.get_by_role("timer").locator("strong")
        expect(shown).not_to_have_text(shown.text_content())
        assert "token" not in page.url

        as_admin(simulation, contracts.set_paused(1, True))
        pass_the_deadline(simulation, 2)
        expect(page.locator("#summary")).to_contain_text("The admin paused the run")
        expect(page.locator("#setbacks")).to_contain_text(f"{KILLED}, round 2: sent nothing by the deadline")
        expect(page.locator("#setbacks")).to_contain_text(f"oversized{FAULTY}, round 2: its norm")
        assert [cell(page, name, 2).text_content() for name in ("north", FAULTY, KILLED)] == ["✓", "✕", "!"]

        # The focus moves by arrow keys, and survives the news.
        cell(page, "east", 1).focus()
        page.keyboard.press("ArrowDown")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#grid-detail")).to_contain_text(f"{FAULTY}, round 2: refused as oversized")
        as_admin(simulation, contracts.set_paused(1, False))
        pass_the_deadline(simulation, 3)
        expect(page.locator("#summary")).to_have_text("The run is complete.")
        expect(cell(page, FAULTY, 2)).to_be_focused()
        expect(page.locator("#quality-chart canvas")).to_have_accessible_name(
            re.compile(r"Overall: (.*?%){3}")
        )

        visit(page, "Rounds")
        page.get_by_label("Show round 2").click()
        ended = simulation.run.rounds[2]
        expect(page.locator("#round-detail")).to_contain_text(ended.model.hex())
        expect(page.locator("#round-detail")).to_contain_text(ended.marks[0].transaction.hex())
        expect(page.locator("#gas-chart canvas")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert f'"\'{KILLED}","late"' in download.value.path().read_text()

        visit(page, "Members")
        expect(page.locator("#standings tr", has_text=FAULTY)).to_contain_text("suspended until round 9")
        expect(page.locator("#standings tr", has_text=KILLED)).to_contain_text("absent")

        visit(page, "Explanations")
        expect(page.locator("#jobs")).to_contain_text("No explanation yet")
        explain_last_model(simulation)
        for chart in ("importance", "waterfall"):
            label = page.locator(f"#{chart}-chart canvas").get_attribute("aria-label")
            assert [column for column in COLUMNS if column not in label] == []

        page.set_viewport_size(PHONE)
        for view in VIEWS:
            visit(page, view)
            assert fits_the_screen(page), view

        page.evaluate("sessionStorage.clear()")
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("This server needs its token")
        expect(page.locator("main")).not_to_contain_text("north")


def test_hostile_names_an_outage_and_an_empty_federation(devnet, tmp_path):
    scripted = Scripted(devnet.url)
    scripted.close_round_late()
    empty = deploy_federation(FederationConfig(rpc=Endpoint(url=devnet.url)), Identity())
    with (
        FlakyProxy(devnet.url, throttle=0, drop=0) as proxy,
        served(scripted.invite, tmp_path, rpc=proxy.url) as client,
        browsing(client.server.url) as page,
    ):
        for view, place in (
            ("Overview", "member-states"),
            ("Rounds", "round-detail"),
            ("Members", "standings"),
        ):
            visit(page, view)
            expect(page.locator(f"#{place} bdi")).to_have_count(4)
            assert tuple(page.locator(f"#{place} bdi").all_text_contents()) == Scripted.NAMES

        proxy.drop = 1
        expect(page.locator("#connection")).to_contain_text("chain down")
        expect(page.get_by_role("alert")).to_contain_text("may be out of date")
        expect(page.locator("#standings")).to_contain_text("west")
        proxy.drop = 0
        expect(page.get_by_role("alert")).to_be_empty()

        with served(empty, tmp_path) as other:
            page.goto(other.server.url)
            expect(page.locator("#empty")).to_contain_text("No run yet")
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def test_a_simulation_s_images_are_painted_where_the_evidence_is(shell, tmp_path):
    """Only the top half of an image tells its class."""
    labels, images = np.arange(320) % 2, np.zeros((320, 14, 14), np.uint8)
    images[labels == 1, :6] = 255
    np.savez(tmp_path / "images.npz", x=images, y=labels)
    (tmp_path / "model.py").write_text(model_code("nn.Flatten()", HEAD))
    (tmp_path / "run.toml").write_text(IMAGE_RUN)
    options = "--trainers 3 --rounds 1 --seed 0 --explain 2 --serve --port 0"
    job = shell.fork(tmp_path, "simulate", "run.toml", "images.npz", *options.split())
    job.wait_to_say("until Ctrl-C")
    public, private = re.findall(r"http://\S+", job.output)[:2]

    with browsing(public + "#explanations") as page:
        expect(page.locator("#jobs")).to_contain_text("Names, rows and images are not public")
        expect(page.locator("#images")).to_be_hidden()
        page.goto(private)
        visit(page, "Explanations")
        expect(page.locator("#images canvas")).to_have_count(2)
        overlay = page.locator("#images canvas").first
        wait_for(lambda: overlay.evaluate(REDNESS_BY_HALF)[0] > 0)
        assert overlay.evaluate(REDNESS_BY_HALF)[1] == 0
