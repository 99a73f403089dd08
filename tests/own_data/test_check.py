"""`fedseal check` on a local run.toml, and in the folder of a real federation's site."""

import json

import pytest
from click.testing import CliRunner
from eth_account import Account
from PIL import Image
from support.own_data import fedseal, patients, report, save

from fedseal.node import api
from fedseal.node.admin.deploy import deploy_federation
from fedseal.node.admin.members import admit
from fedseal.node.admin.proposal import draft, propose
from fedseal.node.admin.start import fresh_start
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.cli.check import check
from fedseal.node.cli.init import init
from fedseal.node.config.federation import FederationConfig
from fedseal.node.config.run import RosterConfig, read_run
from fedseal.node.link import Link
from fedseal.node.site.folder import Folder
from fedseal.node.site.joining import settle
from fedseal.node.site.keystore import Identity

TELLTALE = "\nopen('executed', 'w').close()\n"


@pytest.fixture(autouse=True)
def clinic(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEDSEAL_PASSWORD", "secret")
    save(tmp_path / "rows.csv", patients(100))
    CliRunner().invoke(init, ["--from", "rows.csv", "--target", "outcome"], catch_exceptions=False)


def found(level, *arguments):
    """The messages of one level, by subject."""
    result = CliRunner().invoke(check, [*arguments, "--json"], catch_exceptions=False)
    document, messages = json.loads(result.stdout), {}
    assert (result.exit_code != 0) == (document["problems"] > 0)
    for each in document["findings"]:
        if each["level"] == level:
            messages[each["subject"]] = messages.get(each["subject"], "") + each["message"]
    return messages


def spoil_data(tmp_path):
    rows = patients(100).drop(columns="ward").astype({"glucose": object})
    rows.loc[4, "glucose"], rows.loc[7, "outcome"] = "12 mg", "cured"
    save(tmp_path / "rows.csv", rows)


def test_before_any_chain_one_pass_finds_the_faults_of_data_and_model(tmp_path):
    assert set(found("ok", "--data", "rows.csv")) == {"run", "device", "data", "model"}
    spoil_data(tmp_path)
    (tmp_path / "model.py").write_text("print('hello')\ndef build_model(schema):\n    return 1 / 0\n")
    document = report(tmp_path, "check", "run.toml", "--data", "rows.csv", code=3)
    problems = "\n".join(each["message"] for each in document["findings"] if each["level"] == "problem")
    assert document["problems"] == 4
    for cause in ("no column 'ward'", "row 6, column 'glucose'", "row 9, column 'outcome'", "line 3"):
        assert cause in problems


def test_an_image_that_is_cut_short_is_found_before_training(tmp_path):
    for index in range(4):
        path = tmp_path / "scans" / "ab"[index % 2] / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.effect_noise((32, 32), 50).save(path)
    fedseal(tmp_path, "init", "--from", "scans", "--out", "images")
    path.write_bytes(path.read_bytes()[:200])
    assert "3.png" in found("problem", "images/run.toml", "--data", "scans")["data"]


def test_a_site_from_joining_to_an_empty_wallet(tmp_path, devnet, monkeypatch):
    admin, north, endpoint = Identity(), Identity(), Endpoint(url=devnet.url)
    link = Link(deploy_federation(FederationConfig(rpc=endpoint), admin), endpoint)
    card = settle(tmp_path, "north", north, link.invite, endpoint, tmp_path / "rows.csv")
    keystore = Account.encrypt(north.private_key, "secret", kdf="pbkdf2", iterations=1)
    (tmp_path / "keystore.json").write_text(json.dumps(keystore))
    (tmp_path / "keystore.json").chmod(0o644)
    problems = found("problem")
    assert problems.keys() == {"roster", "gas"} and "Send card.toml to the admin" in problems["roster"]
    assert "mode 600" in found("note")["keystore"]

    others = [Identity().card(link.invite, name) for name in ("south", "east")]
    for each in (admin.card(link.invite, "admin"), card, *others):
        admit(link, link.sender(admin.private_key), each)
    assert not found("problem") and "no run yet" in found("note")["roster"]

    with (tmp_path / "model.py").open("a") as code:
        code.write(TELLTALE)
    roster = RosterConfig(trainers={"north": 100, "south": 100, "east": 100}, validators=["north"])
    config = read_run(tmp_path / "run.toml").model_copy(update={"roster": roster})
    run = propose(link, admin, draft(link, admin, config, fresh_start(config)))
    (tmp_path / "executed").unlink()
    assert "fedseal approve 1" in found("note")["model"]
    assert api.status().details.run == run.id
    assert not (tmp_path / "executed").exists()

    Folder().journal().approve(run.hash)
    assert found("ok").keys() == {"keystore", "chain", "device", "roster", "gas", "payloads", "data", "model"}
    assert (tmp_path / "executed").exists()

    save(tmp_path / "few.csv", patients(50))
    assert "the roster counts on 100" in found("problem", "--data", "few.csv")["data"]

    spoil_data(tmp_path)
    settings = tmp_path / "site.toml"
    settings.write_text('device = "abacus"\n' + settings.read_text())
    link.rpc.request("anvil_setBalance", north.account, hex(30_000_000 * link.rpc.gas_price()))
    problems = found("problem")
    assert problems.keys() == {"data", "device", "gas"}
    assert f"the run has 20 to go. Send funds to {north.account}" in problems["gas"]

    monkeypatch.setenv("FEDSEAL_PASSWORD", "wrong")
    (tmp_path / "rows.csv").unlink()
    invite = tmp_path / "invite.toml"
    invite.write_text(invite.read_text().replace(f"chain_id = {link.invite.chain_id}", "chain_id = 5"))
    assert found("problem").keys() == {"keystore", "chain", "device", "data"}
