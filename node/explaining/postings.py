"""What each site posted in a job, read back from its transaction."""

import numpy as np

from ...contracts import events
from ...contracts.abi import artifact, codec
from ...contracts.decoding import decode_event
from ...explainer.fixed_point import from_fixed
from ...secagg.parameters import MASK_MODULUS
from ..chain.rpc import from_hex, to_hex
from ..errors import ChainError, ConfigError
from ..ledger.state import Job, Run
from ..link import Link


def site_vectors(link: Link, run: Run, job: Job) -> dict[str, np.ndarray]:
    """Each site's own (vectors, width) array: the base first in an instance job, a target standardised."""
    if run.terms.masked_explanations:
        raise ConfigError(
            'This run masks each site\'s vectors. To compare sites, start one with disclosure = "open".'
        )
    return {
        run.trainer_names([trainer])[0]: from_fixed(np.array(values)).reshape(job.request.vectors, -1)
        for trainer, values in posted_values(link, run, job).items()
    }


def posted_values(link: Link, run: Run, job: Job) -> dict[int, list[int]]:
    """By trainer, as signed field elements. Under masks they are uniformly random."""
    contract, found = link.contracts.explanations, {}
    topics = [contract.topic("VectorsPosted")]
    for log in link.rpc.scan([contract.address], link.invite.first_block, link.follower.block, topics):
        event = decode_event(log)
        if isinstance(event, events.VectorsPosted) and (event.run, event.job) == (run.id, job.id):
            found[event.trainer] = _values_in(link, log.transaction)
    return dict(sorted(found.items()))


def _values_in(link: Link, transaction_hash: bytes) -> list[int]:
    post = artifact("Explanations").functions["post"]
    transaction = link.rpc.request("eth_getTransactionByHash", to_hex(transaction_hash))
    if transaction is None or not (call := from_hex(transaction["input"])).startswith(post.selector):
        raise ChainError(
            f"The RPC has no direct call of `post` in {to_hex(transaction_hash)}. "
            "Use a node that keeps its transactions."
        )
    _, _, values, _ = codec.decode(post.inputs, call.removeprefix(post.selector))
    return [(value + MASK_MODULUS // 2) % MASK_MODULUS - MASK_MODULUS // 2 for value in values]
