"""A federation's contracts, with one typed method for each transaction.

The nodes' calls carry fixed gas. That saves a request, and an estimate would be wrong anyway: whichever
vote or check-in lands last pays for the next phase.
"""

from collections.abc import Sequence

from eth_abi import abi as codec
from eth_hash.auto import keccak

from .abi import Contract, Transaction, artifact
from .types import Parts, Request, Roster, Scores, Settings, Terms

MAX_GAS = 2**24  # EIP-7825
_CALL_GAS = 300_000
_BYTE_GAS = 60  # calldata at its floor price, and a log of it
_WORD_GAS = 150  # one term of an interpolation
_JUDGMENT_GAS = 3_000_000  # leaves the last slice room to conclude for 128 trainers
_JUDGMENT_BYTES = 100_000


def card_hash(chain_id: int, federation: str, name: str, box_key: bytes) -> bytes:
    """What a member signs, as an EIP-191 message, to be admitted under this name and key."""
    kinds = ["string", "uint256", "address", "string", "bytes32"]
    return keccak(codec.encode(kinds, ["fedseal card", chain_id, federation, name, box_key]))


def run_hash(chain_id: int, federation: str, run: int, terms: Terms, roster: Roster) -> bytes:
    """What a site consents to."""
    terms_kind, roster_kind, _ = artifact("Federation").functions["proposeRun"].inputs
    kinds = ["uint256", "address", "uint32", terms_kind, roster_kind]
    return keccak(codec.encode(kinds, [chain_id, federation, run, terms, roster]))


class Contracts:
    def __init__(self, federation: str, parts: Parts) -> None:
        self.federation = Contract("Federation", federation)
        self.payloads = Contract("Payloads", parts.payloads)
        self.rounds = Contract("Rounds", parts.rounds)
        self.checks = Contract("Checks", parts.checks)
        self.rewards = Contract("Rewards", parts.rewards)
        self.explanations = Contract("Explanations", parts.explanations)

    @property
    def emitters(self) -> list[str]:
        """The addresses whose events make up the federation's state."""
        return [
            part.address
            for part in (self.federation, self.rounds, self.checks, self.rewards, self.explanations)
        ]

    def add_member(
        self, account: str, name: str, box_key: bytes, signature: bytes, funds: int
    ) -> Transaction:
        return self.federation.transaction("addMember", account, name, box_key, signature, value=funds)

    def remove_member(self, account: str) -> Transaction:
        return self.federation.transaction("removeMember", account)

    def offer_admin(self, account: str) -> Transaction:
        return self.federation.transaction("transferOwnership", account)

    def accept_admin(self) -> Transaction:
        return self.federation.transaction("acceptOwnership")

    def propose_run(self, terms: Terms, roster: Roster, settings: Settings, pool: int) -> Transaction:
        return self.federation.transaction("proposeRun", terms, roster, settings, value=pool)

    def configure(self, run: int, settings: Settings) -> Transaction:
        return self.rounds.transaction("configure", run, settings)

    def set_paused(self, run: int, paused: bool) -> Transaction:
        return self.rounds.transaction("setPaused", run, paused)

    def stop(self, run: int) -> Transaction:
        return self.rounds.transaction("stop", run)

    def request_job(self, run: int, request: Request) -> Transaction:
        return self.explanations.transaction("request", run, request)

    def claim(self, recipient: str) -> Transaction:
        return self.rewards.transaction("claim", recipient)


class RunCalls:
    """The transactions of one run's trainers and validators."""

    def __init__(self, contracts: Contracts, run: int, roster: Roster, threshold: int) -> None:
        self._rounds, self._checks, self._jobs = contracts.rounds, contracts.checks, contracts.explanations
        self._run, self._threshold = run, threshold
        trainers, validators = len(roster.trainers), len(roster.validators)
        self._read_gas = _CALL_GAS + 2_000 * trainers
        self._transition_gas = _CALL_GAS + 5_000 * trainers
        self._closing_gas = self._transition_gas + 30_000 * trainers
        self._conclusion_gas = self._transition_gas + _CALL_GAS + 90_000 * trainers + 40_000 * validators

    def check_in(self) -> Transaction:
        return self._rounds.transaction("checkIn", self._run, gas=self._transition_gas)

    def check_out(self) -> Transaction:
        return self._rounds.transaction("checkOut", self._run, gas=_CALL_GAS)

    def begin(self) -> Transaction:
        return self._rounds.transaction("begin", self._run, gas=self._transition_gas)

    def submit(self, number: int, digest: bytes, size: int) -> Transaction:
        return self._rounds.transaction("submit", self._run, number, digest, size, gas=_CALL_GAS)

    def decline(self, number: int) -> Transaction:
        return self._rounds.transaction("decline", self._run, number, gas=_CALL_GAS)

    def close_training(self, number: int, nonce: bytes) -> Transaction:
        return self._rounds.transaction("closeTraining", self._run, number, nonce, gas=self._closing_gas)

    def post_check(self, number: int, shares: Sequence[bytes]) -> Transaction:
        gas = _CALL_GAS + sum(30_000 + _BYTE_GAS * len(share) for share in shares)
        return self._checks.transaction("post", self._run, number, shares, gas=gas)

    def judge(self, number: int, shares: Sequence[Sequence[bytes]]) -> list[Transaction]:
        """As many transactions as it takes to judge these updates, each with every checker's share."""
        size = max(len(share) for update in shares for share in update)
        checkers = len(shares[0])
        each = 70_000 + 5_000 * checkers + self._opening_gas(checkers, size)
        step = max(1, min(_JUDGMENT_GAS // each, _JUDGMENT_BYTES // (checkers * (size + 128))))
        transactions = []
        for start in range(0, len(shares), step):
            part, is_last = shares[start : start + step], start + step >= len(shares)
            gas = self._read_gas + self._quorum_gas(checkers) + each * len(part)
            gas = min(MAX_GAS, gas + self._conclusion_gas) if is_last else gas
            transactions.append(self._checks.transaction("judge", self._run, number, part, gas=gas))
        return transactions

    def post_key_share(self, number: int, digest: bytes) -> Transaction:
        return self._rounds.transaction("postKeyShare", self._run, number, digest, gas=_CALL_GAS)

    def vote(self, number: int, model: bytes) -> Transaction:
        return self._rounds.transaction("vote", self._run, number, model, gas=self._transition_gas)

    def finalize(self, number: int, model: bytes) -> Transaction:
        return self._rounds.transaction("finalize", self._run, number, model, gas=self._transition_gas)

    def report_scores(self, number: int, scores: Scores) -> Transaction:
        return self._rounds.transaction("reportScores", self._run, number, scores, gas=_CALL_GAS)

    def post_vectors(self, job: int, values: Sequence[int], masks: bytes) -> Transaction:
        gas = min(MAX_GAS, self._read_gas + 8_000 * len(values))
        return self._jobs.transaction("post", self._run, job, values, masks, gas=gas)

    def close_job(self, job: int, values: int) -> Transaction:
        return self._jobs.transaction("close", self._run, job, gas=self._read_gas + 3_000 * values)

    def post_mask_share(self, job: int, share: bytes) -> Transaction:
        return self._jobs.transaction(
            "postMaskShare", self._run, job, share, gas=_CALL_GAS + _BYTE_GAS * len(share)
        )

    def settle_job(self, job: int, shares: Sequence[bytes]) -> Transaction:
        size = len(shares[0]) if shares else 0
        gas = _CALL_GAS + 3_000 * size // 8 + self._quorum_gas(len(shares))
        gas += self._opening_gas(len(shares), size)
        return self._jobs.transaction("settle", self._run, job, shares, gas=min(MAX_GAS, gas))

    def _quorum_gas(self, holders: int) -> int:
        return self._interpolations(holders) * self._threshold * (8_000 + 1_000 * self._threshold)

    def _opening_gas(self, holders: int, size: int) -> int:
        terms = self._interpolations(holders) * (self._threshold + 2) * size // 8
        return holders * size * _BYTE_GAS // 2 + _WORD_GAS * terms

    def _interpolations(self, holders: int) -> int:
        """One for the secrets, and one to check each share past the threshold."""
        return max(1, holders - self._threshold + 1)
