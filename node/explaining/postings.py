"""What each site posted in a job, read back from its transaction."""

import numpy as np

from ...contracts import events
from ...contracts.decoding import decode_event
from ...explainer.fixed_point import from_fixed
from ...secagg.parameters import MASK_MODULUS
from ..audit.chain import ChainSource
from ..errors import ConfigError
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
    """By trainer, as signed field elements. A site that posted through a contract of its own is missing."""
    found, half = {}, MASK_MODULUS // 2
    for entry in ChainSource(link, run.id).entries():
        event = decode_event(entry.log)
        if isinstance(event, events.VectorsPosted) and event.job == job.id and entry.values:
            found[event.trainer] = [(value + half) % MASK_MODULUS - half for value in entry.values]
    return dict(sorted(found.items()))
