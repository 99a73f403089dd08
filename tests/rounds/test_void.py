"""With two validators no share is spare, so a liar can pass garbage through the check."""

import numpy as np
from support import rounds
from support.ciphertexts import encrypted
from support.rounds import KnownTrainer, playing

from fedseal.contracts.types import VOID, Outcome, Phase
from fedseal.node.roles.validator import Validator
from fedseal.secagg.parameters import MODULUS
from fedseal.secagg.shamir import from_contract_words, to_contract_words
from fedseal.secagg.submission import pack

SITES = ["a", "accomplice", "c", "garbage"]


class Garbage(KnownTrainer):
    def encrypt(self, update, current):
        ciphertext, key = encrypted(self.seat.opened.scheme(current.number), update, 1.0, current.norm_bound)
        binding = self.seat.binding(current.number, self.position)
        return pack(ciphertext, np.roll(key, 1), binding, self.seat.box_keys, 2)


class Accomplice(Validator):
    def duty(self, run, now):
        return None if run.phase is Phase.CHECK and 0 not in run.latest.checks else super().duty(run, now)

    def check(self, run, current):
        shares = super().check(run, current)
        if current.number == 1:
            # The line through (1, y) and (2, 2y) meets the origin, so every row reads zero.
            shares[-1] = to_contract_words(2 * from_contract_words(current.checks[0][-1], MODULUS) % MODULUS)
        return shares


def test_a_sum_that_opens_to_garbage_voids_its_round_and_the_run_goes_on(tmp_path):
    castings = rounds.known(SITES, accomplice=playing(validator=Accomplice), garbage=playing(trainer=Garbage))
    with rounds.federation(tmp_path, SITES, castings, validators=2, training={"rounds": 2}) as simulation:
        run = rounds.wait_for_end(simulation)
        first, second = run.rounds.values()
        assert rounds.verdicts(run, 1)["garbage"] == "accepted"
        assert (first.outcome, first.model, first.votes) == (Outcome.VOID, None, {0: VOID, 1: VOID})
        assert second.base_model == run.terms.initial_model
        assert set(first.submitted.values()).isdisjoint(second.submitted.values())
        rounds.assert_model_is_mean_of(simulation, 2, SITES[:3])
