"""One run in which c, one of three validators, tells another lie in each round."""

import os
import shutil
import threading
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support import rounds
from support.rounds import AMPLE_SECONDS, playing

from fedseal.contracts.types import NO_DIGEST, VOID, Outcome
from fedseal.node.errors import NodeError
from fedseal.node.roles.opener import Opener
from fedseal.node.roles.seat import Duty, Seat, Site
from fedseal.node.roles.validator import MISSING, Validator
from fedseal.node.runs.opened import wrap_state
from fedseal.node.site.journal import Journal
from fedseal.secagg.encoding import coefficients
from fedseal.secagg.errors import SecaggError
from fedseal.secagg.parameters import DEGREE, MODULUS
from fedseal.secagg.ring import product, reduce
from fedseal.secagg.seal_bridge import ntt

SITES = ["a", "b", "c", "d", "rival"]
LIAR, RIVAL = 2, 4
VOIDING, MOVING_A_WEIGHT, ALTERING_A_SKETCH, DENYING_AN_UPDATE, COPYING, SENDING_JUNK = LIES = range(1, 7)


class LyingOpener(Opener):
    """Posts a false key share and a false vote. It still publishes a model that the others agreed on."""

    def duty(self, run, current, now):
        if 0 not in current.key_shares:
            return None
        if LIAR not in current.key_shares:
            return Duty("share", partial(self.share_falsely, run, current))
        if LIAR not in current.votes:
            return Duty("vote", partial(self.vote_falsely, current))
        # Waiting for its turn to pass would only slow the test.
        agreed = current.votes.get(0) == current.votes.get(1) is not None
        return super().duty(run, current, now) if agreed else None

    def share_falsely(self, run, current):
        seat, number = self.seat, current.number
        post = partial(seat.calls.post_key_share, number)
        digests = {ALTERING_A_SKETCH: NO_DIGEST, DENYING_AN_UPDATE: VOID, COPYING: current.key_shares[0]}
        if number in digests:
            seat.send(post(digests[number]))
        elif number == SENDING_JUNK:
            seat.publish(b"\x01", post)
        else:
            share = reduce(self.key_share(run, current) + self.shift(number))
            seat.publish(seat.opened.wrap_key_share(number, share), post)

    def shift(self, number):
        """What would move the first weight and no other, if the update had one chunk."""
        change = np.zeros(DEGREE)
        change[0] = 2**36
        [encoded] = ntt(np.rint([coefficients(change)]).astype(np.int64))
        inverse = [pow(int(word), -1, MODULUS) for word in self.seat.opened.scheme(number).public(0)]
        # Among x = 1 and 3, this validator's share counts -1/2 times.
        return -2 * product(encoded, np.array(inverse))

    def vote_falsely(self, current):
        seat, vote = self.seat, partial(self.seat.calls.vote, current.number)
        if current.number in (VOIDING, SENDING_JUNK):
            seat.send(vote(VOID if current.number == VOIDING else NO_DIGEST))
            return
        state = seat.opened.state(current.base_model)
        seat.publish(wrap_state(seat.opened.run_key, replace(state, weights=state.weights + 1)), vote)


class Liar(Validator):
    def __init__(self, seat, position):
        super().__init__(seat, position)
        self.opener = LyingOpener(self)

    def check(self, run, current):
        shares = super().check(run, current)
        lies = {ALTERING_A_SKETCH: os.urandom(len(shares[RIVAL])), DENYING_AN_UPDATE: MISSING}
        shares[RIVAL] = lies.get(current.number, shares[RIVAL])
        return shares


class SlowOpener(Opener):
    """Lets the liar go first. In one round it is later than any deadline."""

    def duty(self, run, current, now):
        is_away = current.number == VOIDING and now < current.opened_at + AMPLE_SECONDS + 4
        return None if is_away or LIAR not in current.votes else super().duty(run, current, now)


class Slow(Validator):
    def __init__(self, seat, position):
        super().__init__(seat, position)
        self.opener = SlowOpener(self)


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    with rounds.federation(
        tmp_path_factory.mktemp("run"),
        SITES,
        rounds.known(SITES, b=playing(validator=Slow), c=playing(validator=Liar)),
        training={"rounds": len(LIES)},
        validation={"strike_limit": 1},
        roster={"required_sites": ["d"]},
    ) as simulation:
        run = rounds.wait_for(simulation, lambda run: run.latest and LIAR in run.rounds[VOIDING].votes)
        rounds.move_clock_to(simulation, run.rounds[VOIDING].opened_at + AMPLE_SECONDS + 1)
        rounds.wait_for_end(simulation)
        yield simulation


@pytest.mark.parametrize("lie", LIES)
def test_the_liar_installs_no_model_and_moves_no_weight(simulation, lie):
    summed = SITES[:RIVAL] if lie in (ALTERING_A_SKETCH, DENYING_AN_UPDATE) else SITES
    rounds.assert_model_is_mean_of(simulation, lie, summed)
    assert simulation.processes.exit_codes() == {}


def test_a_wrong_share_voids_no_round_however_late_the_third_validator_is(simulation):
    late = simulation.run.rounds[VOIDING]
    assert late.ended_at > late.opened_at + AMPLE_SECONDS
    assert late.outcome is Outcome.UPDATED


def test_the_liar_gets_no_rival_suspended(simulation):
    run = simulation.run
    assert rounds.verdicts(run, ALTERING_A_SKETCH)["rival"] == "inconsistent"
    assert rounds.verdicts(run, DENYING_AN_UPDATE)["rival"] == "missing"
    assert all(RIVAL in each.sampled and not each.findings[RIVAL].strike for each in run.rounds.values())


@pytest.fixture
def restarted(simulation, tmp_path):
    """Validator a, with nothing but its keys and a copy of its journal."""
    link, identity = simulation.link, simulation.identities["a"]
    for path in simulation.state_folder("a").glob("journal.sqlite*"):
        shutil.copy(path, tmp_path)
    with closing(Journal(tmp_path)) as journal:
        site = Site(identity, journal, lambda _: simulation.plan.sites["a"])
        seat = Seat(site, link, link.sender(identity.private_key), simulation.run, threading.Event())
        yield Validator(seat, 0)


def test_a_validator_opens_one_set_a_round_whatever_it_is_shown(simulation, restarted):
    run, first = simulation.run, simulation.run.rounds[1]
    posted = simulation.opened.key_share(1, first.key_shares[0])
    assert restarted.opener.key_share(run, first).tolist() == posted.tolist()
    with pytest.raises(SecaggError, match="not the one first named"):
        restarted.opener.key_share(run, replace(first, summed=first.summed - {RIVAL}))


@pytest.mark.parametrize("summed", [{0, 3}, {0, 1, 2}])
def test_a_validator_opens_no_set_that_is_too_small_or_lacks_a_required_site(simulation, restarted, summed):
    unseen = replace(simulation.run.rounds[1], number=99, summed=frozenset(summed))
    with pytest.raises(SecaggError, match="too small, or lacks a required site"):
        restarted.opener.key_share(simulation.run, unseen)


def test_a_validator_answers_one_challenge_for_each_ciphertext(simulation, restarted):
    run, first = simulation.run, simulation.run.rounds[1]
    assert MISSING not in restarted.check(run, first)
    assert set(restarted.check(run, replace(first, challenge=bytes(32)))) == {MISSING}


def test_a_site_takes_no_seat_in_other_terms_under_an_approved_hash(simulation):
    false = replace(simulation.run, terms=simulation.run.terms._replace(threshold=1))
    with pytest.raises(NodeError, match="bears the hash of another run"):
        Seat(None, simulation.link, None, false, threading.Event())
