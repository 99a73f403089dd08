"""One run with four honest trainers, and one trainer for each way of sending a bad update."""

import os
from fractions import Fraction

import numpy as np
import pytest
from support import rounds
from support.ciphertexts import encrypted
from support.rounds import KnownTrainer, playing, position

from fedseal.node.link import transact
from fedseal.node.roles.trainer import Trainer
from fedseal.secagg.encryption import CiphertextSum
from fedseal.secagg.errors import SecaggError
from fedseal.secagg.key_sums import open_sum
from fedseal.secagg.layout import KEY_BYTES
from fedseal.secagg.parameters import MODULUS
from fedseal.secagg.ring import words_to_bytes
from fedseal.secagg.sealing import sealed_size
from fedseal.secagg.shamir import interpolate
from fedseal.secagg.submission import Binding, pack, unpack

HONEST = ["a", "b", "c", "d"]
ROUNDS, POOL = 4, 10**18


class Oversized(KnownTrainer):
    def clipped(self, update, current):
        return update * (20 * current.norm_bound / np.linalg.norm(update))


class RandomBytes(KnownTrainer):
    def encrypt(self, update, current):
        return os.urandom(self.seat.terms.update_size)


class Tampering(KnownTrainer):
    """Seals its shares properly, after it has changed the ciphertext or the key."""

    def encrypt(self, update, current):
        scheme = self.seat.opened.scheme(current.number)
        return self.packed(
            *self.tampered(*encrypted(scheme, update, self._weight, current.norm_bound)), current
        )

    def tampered(self, ciphertext, key):
        return ciphertext, key

    def packed(self, ciphertext, key, current):
        return pack(ciphertext, key, self.seat.binding(current.number, self.position), self.seat.box_keys, 2)


class AllZero(Tampering):
    def tampered(self, ciphertext, key):
        return np.zeros_like(ciphertext), key


class AlteredWord(Tampering):
    def tampered(self, ciphertext, key):
        ciphertext[1, 17] = (ciphertext[1, 17] + 1) % MODULUS
        return ciphertext, key


class WrongKey(Tampering):
    def tampered(self, ciphertext, key):
        return ciphertext, key[::-1]


class NoCommonPolynomial(Tampering):
    def packed(self, *arguments):
        one, another, last = super().packed(*arguments), super().packed(*arguments), -sealed_size(KEY_BYTES)
        return one[:last] + another[last:]


class Replaying(KnownTrainer):
    def duty(self, run, now):
        return super().duty(run, now) if run.latest and 0 in run.latest.submitted else None

    def encrypt(self, update, current):
        return self.seat.store.fetch(current.submitted[0], self.seat.terms.update_size)


class Diverging(Trainer):
    def submit(self, current):
        self.learner.train = lambda *_: np.full(rounds.WEIGHTS, np.nan, np.float32)
        log = self.seat.site.journal.folder / "warning.txt"
        self.seat.warn = lambda message, *values: log.write_text(message % values)
        super().submit(current)


BAD = {
    "oversized": (Oversized, "oversized"),
    "random-bytes": (RandomBytes, "missing"),
    "all-zero": (AllZero, "oversized"),
    "altered-word": (AlteredWord, "oversized"),
    "wrong-key": (WrongKey, "oversized"),
    "replay": (Replaying, "missing"),
    "bad-dealer": (NoCommonPolynomial, "inconsistent"),
}


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    castings = {name: playing(trainer=trainer) for name, (trainer, _) in BAD.items()}
    castings = rounds.known(HONEST, **castings, diverging=playing(trainer=Diverging))
    with rounds.federation(
        tmp_path_factory.mktemp("run"),
        list(castings),
        castings,
        training={"rounds": ROUNDS},
        validation={"strike_limit": 2, "suspension_rounds": 1},
        rewards={"pool": 1, "validator_share": 0.25},
    ) as simulation:
        rounds.wait_for_end(simulation)
        yield simulation


@pytest.mark.parametrize("name", BAD)
def test_a_bad_update_is_refused_in_the_round_that_it_arrives(simulation, name):
    assert [rounds.verdicts(simulation.run, number)[name] for number in (1, 2, 4)] == 3 * [BAD[name][1]]


@pytest.mark.parametrize("number", range(1, ROUNDS + 1))
def test_each_model_is_numpys_mean_of_the_rest_byte_for_byte(simulation, number):
    rounds.assert_model_is_mean_of(simulation, number, HONEST)


def test_no_node_ends_on_what_it_was_sent(simulation):
    assert simulation.processes.exit_codes() == {}


def test_nan_is_stopped_before_encryption_with_a_message(simulation):
    run = simulation.run
    assert all(run.trainer_names(each.declined) == ["diverging"] for each in run.rounds.values())
    assert all(position(run, "diverging") not in each.submitted for each in run.rounds.values())
    warning = (simulation.state_folder("diverging") / "warning.txt").read_text()
    assert "NaN" in warning and "lower the learning rate" in warning


def test_strikes_suspend_for_the_agreed_rounds_unless_one_validator_could_have_caused_them(simulation):
    run = simulation.run
    assert run.trainer_names(run.rounds[3].sampled) == [*HONEST, "bad-dealer", "diverging"]
    assert [len(run.rounds[number].sampled) for number in (1, 2, 4)] == 3 * [len(run.roster.trainers)]


def test_the_pool_pays_by_samples_and_rounds_accepted_and_the_rest_returns(simulation):
    link, run = simulation.link, simulation.run
    budget, samples = POOL // ROUNDS, dict(zip(simulation.plan.sites, run.roster.samples, strict=True))
    pay = {name: int(Fraction(3, 4) * budget * samples[name] / sum(samples.values())) for name in HONEST}
    for name in "abc":
        pay[name] += budget // 4 // 3
    owed = {simulation.identities[name].account: ROUNDS * amount for name, amount in pay.items()}
    owed[simulation.admin.account] = POOL - sum(owed.values())
    assert {account: amount for account, amount in link.ledger.owed.items() if amount} == owed

    recipient = "0x" + "12" * 20
    transact(link.sender(simulation.admin.private_key), [link.contracts.claim(recipient)])
    assert link.rpc.balance(recipient) == owed[simulation.admin.account]


class Eavesdropper:
    """Tries keys on d's first update."""

    def __init__(self, simulation):
        self.simulation, self.run, self.scheme = simulation, simulation.run, simulation.opened.scheme(1)
        self.total = CiphertextSum(self.scheme.layout)
        self.total.add(self.unpack("d", 0, "a")[0])

    def unpack(self, sender, index, reader):
        simulation, run, invite = self.simulation, self.run, self.simulation.link.invite
        payload = simulation.link.store.fetch(
            run.rounds[1].submitted[position(run, sender)], run.terms.update_size
        )
        addresses = invite.federation, simulation.identities[sender].account
        contract, account = (bytes.fromhex(address[2:]) for address in addresses)
        binding = Binding(invite.chain_id, contract, run.id, 1, account)
        return unpack(
            payload, self.scheme.layout, binding, 3, index, simulation.identities[reader].box_secret
        )

    def share(self, sender, validator):
        return self.unpack(sender, "abc".index(validator), validator)[1]

    def key(self, sender):
        return interpolate({0: self.share(sender, "a"), 1: self.share(sender, "b")}, MODULUS)

    def open(self, shares):
        weight, bound = self.run.weight(position(self.run, "d")), self.run.rounds[1].norm_bound
        return open_sum(self.scheme, self.total, shares, len(shares), weight, bound)


def test_one_sites_files_and_keys_and_the_whole_chain_do_not_open_anothers_update(simulation):
    spy, posted = Eavesdropper(simulation), simulation.run.rounds[1].key_shares
    for index in (1, 2):
        with pytest.raises(SecaggError, match="sealed to another member"):
            spy.unpack("d", index, "a")

    sum_shares = {index: simulation.opened.key_share(1, digest) for index, digest in posted.items()}
    key_sum, own_key, own_share = interpolate(sum_shares, MODULUS), spy.key("a"), spy.share("d", "a")
    for guess in (own_share, own_key, key_sum, (key_sum - own_key) % MODULUS, *sum_shares.values()):
        assert spy.open({0: guess}) is None
    for index in sum_shares.keys() - {0}:
        assert spy.open({0: own_share, index: sum_shares[index]}) is None

    secrets = [spy.key("d"), spy.share("d", "b"), spy.share("d", "c"), own_key]
    files = [path.read_bytes() for path in simulation.state_folder("a").rglob("*") if path.is_file()]
    forms = [form[:48] for secret in secrets for form in (words_to_bytes(secret), secret.tobytes())]
    assert files and not any(form in file for form in forms for file in files)


def test_a_threshold_of_validators_does_open_one_update(simulation):
    spy = Eavesdropper(simulation)
    opened = spy.open({0: spy.share("d", "a"), 2: spy.share("d", "c")})
    assert opened.tobytes() == rounds.numpy_mean(simulation.run, 1, ["d"]).tobytes()
