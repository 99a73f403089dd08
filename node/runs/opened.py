"""A run as the holders of its run key see it."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...secagg import sealing
from ...secagg.encryption import Key, Scheme
from ...secagg.key_sums import SHARE_SIZE, share_from_bytes, share_to_bytes
from ...secagg.layout import Layout
from ...trainer.state import GlobalState, advance
from ..errors import NodeError
from ..ledger.state import Job, Round, Run
from ..link import Link
from ..site.keystore import Identity
from .arrays import pack_arrays, unpack_arrays
from .manifest import MAX_SIZE, Manifest

if TYPE_CHECKING:
    from ...trainer.learner import Blueprint

KEPT_STATES = 2
ARRAY_HEADER_ROOM = 4096

Fetch = Callable[[bytes, int], bytes]


def open_run(link: Link, run: Run, identity: Identity) -> "OpenedRun":
    manifest = Manifest(link.store.fetch(run.terms.manifest, MAX_SIZE))
    return OpenedRun(run, manifest, manifest.run_key(identity.account, identity.box_secret), link.store.fetch)


def wrap_state(run_key: bytes, state: GlobalState) -> bytes:
    return sealing.wrap(run_key, state.to_bytes(), b"model")


class OpenedRun:
    """Opening a run executes none of its code. It uses only what is fixed about the run."""

    def __init__(self, run: Run, manifest: Manifest, run_key: bytes, fetch: Fetch) -> None:
        self.hash, self.terms, self.run_key = run.hash, run.terms, run_key
        self.readers = list(manifest.sealed_keys)
        self.contents = manifest.contents(run_key)
        self.spec = self.contents.spec
        self._fetch = fetch
        self._states: dict[bytes, GlobalState] = {}
        self._lock = threading.RLock()

    @cached_property
    def blueprint(self) -> "Blueprint":
        from ...trainer.learner import Blueprint

        return Blueprint(
            self.spec.code, self.spec.data_schema, self.spec.training, self.contents.fixed_tensors
        )

    def state(self, digest: bytes) -> GlobalState:
        with self._lock:
            if digest not in self._states:
                wrapped = self._fetch(digest, self.terms.model_size)
                self.remember(digest, GlobalState.from_bytes(sealing.unwrap(self.run_key, wrapped, b"model")))
            return self._states[digest]

    def remember(self, digest: bytes, state: GlobalState) -> None:
        with self._lock:
            self._states[digest] = state
            while len(self._states) > KEPT_STATES:
                del self._states[next(iter(self._states))]

    def next_state(self, current: Round, mean: np.ndarray) -> GlobalState:
        """What a round's opened mean makes of the model that the round started from."""
        state = self.state(current.base_model)
        if current.number == 0:
            return state.with_statistics(mean)
        return advance(state, mean, self.spec.training, self.spec.layout)

    def scheme(self, number: int) -> Scheme:
        statistics, weights = self._lengths
        return Scheme(self.hash, Layout(statistics if number == 0 else weights))

    def sketch_seed(self, challenge: bytes) -> bytes:
        """Sketches are public, but only the roster knows what they are projections on."""
        return sealing.derive(self.run_key, b"sketch" + challenge)

    def wrap_key_share(self, number: int, share: Key) -> bytes:
        return sealing.wrap(self.run_key, share_to_bytes(share), self._key_share_context(number))

    def key_share(self, number: int, digest: bytes) -> Key:
        wrapped = self._fetch(digest, sealing.wrapped_size(SHARE_SIZE))
        return share_from_bytes(sealing.unwrap(self.run_key, wrapped, self._key_share_context(number)))

    def wrap_instances(self, rows: np.ndarray, classes: np.ndarray) -> bytes:
        arrays = {"rows": rows.astype(np.float32), "classes": classes.astype(np.int64)}
        return sealing.wrap(self.run_key, pack_arrays(arrays), b"instances")

    def instances(self, job: Job) -> tuple[np.ndarray, np.ndarray]:
        """The rows that a job asks about, and for each the output to explain."""
        schema, count = self.spec.data_schema, job.request.vectors
        limit = count * (4 * int(np.prod(schema.raw_shape)) + 8) + ARRAY_HEADER_ROOM
        data = sealing.unwrap(self.run_key, self._fetch(job.request.instances, limit), b"instances")
        rows, classes = unpack_arrays(data, ("rows", "classes"))
        if (
            (rows.shape, rows.dtype) != ((count, *schema.raw_shape), np.float32)
            or (classes.shape, classes.dtype) != ((count,), np.int64)
            or not np.isin(classes, np.arange(schema.outputs)).all()
            or np.isinf(rows).any()
        ):
            raise NodeError(
                f"The rows of explanation {job.id} do not fit the run's schema. Ask for it again."
            )
        return rows, classes

    @cached_property
    def _lengths(self) -> tuple[int, int]:
        initial = self.state(self.terms.initial_model)
        return len(initial.statistics), len(initial.weights)

    def _key_share_context(self, number: int) -> bytes:
        return b"key share" + self.hash + number.to_bytes(4)
