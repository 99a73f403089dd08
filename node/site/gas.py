"""How long a site's balance will pay for its part in a run."""

from ...secagg.layout import KEY_BYTES
from ..chain.fees import FLOOR_GAS_PER_BYTE, TRANSACTION_GAS
from ..ledger.state import Run
from ..link import Link
from ..payloads.digest import CHUNK

# The contracts' own costs, rounded up from measured runs.
SUBMIT_AND_SCORE_GAS = 150_000
SHARE_AND_VOTE_GAS = 200_000
CHECK_GAS_PER_UPDATE = 25_000
CLOSE_AND_FINALIZE_GAS = 250_000
JUDGE_GAS_PER_SHARE = 50_000


def rounds_of_gas(link: Link, run: Run, account: str) -> int | None:
    """At today's gas price, leaving explanations aside. None if the run's rounds cost the account nothing."""
    cost = gas_per_round(run, account, over_calldata=link.invite.s3 is None) * link.rpc.gas_price()
    if cost == 0:
        return None
    # A transaction offers twice the base fee, so the last round's worth can't be spent.
    return max(0, link.rpc.balance(account) // cost - 1)


def gas_per_round(run: Run, account: str, over_calldata: bool) -> int:
    """The mean over rounds: trainers are sampled, and validators take turns at the shared steps."""
    terms, trainers, validators = run.terms, run.roster.trainers, run.roster.validators

    def upload(size: int) -> int:
        return FLOOR_GAS_PER_BYTE * size + TRANSACTION_GAS * -(-size // CHUNK) if over_calldata else 0

    gas = 0
    if account in trainers:
        is_required = terms.required_trainers >> trainers.index(account) & 1
        turns = len(trainers) if is_required else terms.sample_size
        gas += upload(terms.update_size) * turns // len(trainers) + SUBMIT_AND_SCORE_GAS
    if account in validators:
        judging = JUDGE_GAS_PER_SHARE * terms.sample_size * len(validators)
        gas += upload(KEY_BYTES) + SHARE_AND_VOTE_GAS + CHECK_GAS_PER_UPDATE * terms.sample_size
        gas += (CLOSE_AND_FINALIZE_GAS + judging + upload(terms.model_size)) // len(validators)
    return gas
