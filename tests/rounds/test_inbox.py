"""A validator's copies of a round's updates."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from fedseal.node.payloads.digest import digest_of
from fedseal.node.payloads.store import PayloadMissing
from fedseal.node.roles.inbox import Inbox
from fedseal.node.site.journal import Journal

UPDATE = b"an update"
DIGEST = digest_of(UPDATE)


@pytest.fixture
def start(tmp_path):
    """Starts a validator's inbox afresh on one folder, with a bucket that holds the update or has lost it."""

    def lose(digest, size):
        raise PayloadMissing(digest, "is not in the bucket")

    with closing(Journal(tmp_path)) as journal:
        yield lambda lost: Inbox(journal, SimpleNamespace(fetch=lose if lost else lambda *_: UPDATE), b"run")


def test_an_update_that_left_the_bucket_outlasts_a_restart_and_not_its_round(start):
    start(lost=False).collect(1, DIGEST, len(UPDATE))
    restarted = start(lost=True)
    assert restarted.read(1, DIGEST, len(UPDATE)) == UPDATE
    for number in (2, 1):
        with pytest.raises(PayloadMissing):
            restarted.read(number, DIGEST, len(UPDATE))


def test_a_file_that_a_crash_cut_short_is_downloaded_again(start, tmp_path):
    start(lost=False).collect(1, DIGEST, len(UPDATE))
    [path] = tmp_path.rglob(DIGEST.hex())
    path.write_bytes(UPDATE[:3])
    assert start(lost=False).read(1, DIGEST, len(UPDATE)) == UPDATE
