"""What an earlier fedseal stored must keep opening. make_samples.py wrote each archive."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.forgery import read_events

from fedseal.node.audit.evidence import read_run_key
from fedseal.node.audit.folder import FolderSource
from fedseal.node.audit.replay import audit_folder
from fedseal.node.config.federation import read_card, read_invite
from fedseal.node.errors import ConfigError, StateError
from fedseal.node.ledger.fold import apply
from fedseal.node.ledger.state import Ledger
from fedseal.node.runs.manifest import MAX_SIZE, Manifest
from fedseal.node.runs.opened import OpenedRun
from fedseal.node.site.folder import Folder
from fedseal.node.site.journal import Journal
from fedseal.node.site.keystore import open_keystore
from fedseal.secagg.errors import SecaggError
from fedseal.secagg.key_sums import add_shares
from fedseal.secagg.submission import Binding, unpack
from fedseal.trainer.errors import TrainerError
from fedseal.trainer.loader import Bundle

ARCHIVES = sorted((Path(__file__).parent / "samples").glob("*.zip"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda archive: archive.stem)
def sample(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    shutil.unpack_archive(request.param, folder)
    expected, site = json.loads((folder / "expected.json").read_text()), Folder(folder / "site.toml")
    ledger = Ledger()
    for entry, event in read_events(folder / "evidence"):
        apply(ledger, event, entry.log)
    return SimpleNamespace(
        folder=folder,
        expected=expected,
        invite=site.invite,
        identity=open_keystore(site.site.keystore, lambda: expected["password"]),
        run=ledger.run(),
        run_key=read_run_key(folder / "run.key"),
        fetch=FolderSource(folder / "evidence").fetch,
    )


@pytest.fixture
def copy(sample, tmp_path):
    return shutil.copytree(sample.folder, tmp_path / "copy")


def submission(sample, trainer):
    return sample.fetch(sample.run.rounds[1].submitted[trainer], sample.run.upload_size(1))


def test_the_first_samples_are_kept():
    assert "1.zip" in [archive.name for archive in ARCHIVES]


def test_the_keystore_and_the_invite_give_the_same_card(sample):
    assert sample.identity.card(sample.invite, "north") == read_card(sample.folder / "card.toml")


def test_the_journal_remembers_consent_the_submission_and_its_answers(sample, copy):
    run, played = sample.run, sample.run.rounds[1]
    occasion = played.number.to_bytes(4) + played.bound.to_bytes(8) + played.base_model
    subject = b"check" + played.submitted[0] + bytes([0])
    with closing(Journal(copy / "state")) as journal:
        assert journal.approved() == {run.hash}
        assert journal.submission(run.hash, occasion) == submission(sample, 0)
        assert journal.commit_to(run.hash, {subject: b"another challenge"}) == set()
        assert journal.commit_to(run.hash, {subject: played.challenge}) == {subject}
        assert journal.spending(run.hash) == []


def test_the_submissions_give_the_validator_the_key_share_that_it_posted(sample):
    run, invite, secret = sample.run, sample.invite, sample.identity.box_secret
    manifest = Manifest(sample.fetch(run.terms.manifest, MAX_SIZE))
    opened = OpenedRun(run, manifest, manifest.run_key(sample.identity.account, secret), sample.fetch)

    def share(trainer, payload):
        contract, sender = (
            bytes.fromhex(each[2:]) for each in (invite.federation, run.roster.trainers[trainer])
        )
        binding = Binding(invite.chain_id, contract, run.id, 1, sender)
        return unpack(payload, opened.scheme(1).layout, binding, 1, 0, secret)[1]

    summed = add_shares(share(trainer, submission(sample, trainer)) for trainer in (0, 1))
    assert np.array_equal(summed, opened.key_share(1, run.rounds[1].key_shares[0]))
    with pytest.raises(SecaggError, match="unknown kind or version"):
        share(0, b"FSU\xff" + submission(sample, 0)[4:])


def test_the_bundle_predicts_as_it_did(sample):
    bundle, rows = Bundle.load(sample.folder / "bundle"), sample.expected["predict"]["rows"]
    predictions = bundle.predict(bundle.read(sample.folder / "rows.csv"))
    assert predictions.labels == [row["label"] for row in rows]
    assert np.allclose(predictions.probabilities, [row["probabilities"] for row in rows], rtol=0, atol=1e-6)


def test_the_evidence_gives_the_same_verdict_digest_and_models(sample):
    report, expected = audit_folder(sample.folder / "evidence", lambda _: sample.run_key), sample.expected
    assert report.verdict == "Run 1 is verified."
    assert report.digest == expected["audit"]["digest"]
    assert [each.model for each in report.rounds] == [each["model"] for each in expected["audit"]["rounds"]]
    assert [(job.outcome, job.rederived) for job in report.explanations] == [("done", True)]


@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("invite.toml", read_invite),
        ("card.toml", read_card),
        ("site.toml", lambda path: Folder(path).site),
        ("bundle/bundle.json", lambda path: Bundle.load(path.parent)),
    ],
)
def test_a_later_file_asks_for_an_upgrade(copy, file, read):
    text = (copy / file).read_text()
    (copy / file).write_text(text.replace("version = ", "version = 9").replace('"version": ', '"version": 9'))
    with pytest.raises((ConfigError, TrainerError), match="Upgrade fedseal"):
        read(copy / file)


def test_a_later_journal_asks_for_an_upgrade(copy):
    with closing(sqlite3.connect(copy / "state" / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StateError, match="Upgrade fedseal"):
        Journal(copy / "state")
