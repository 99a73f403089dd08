"""A run's manifest: its run key sealed to each reader, and under that key what the sites will execute.

header | key commitment (32) | readers (1) | for each: account (20), sealed key | wrapped contents
"""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from pydantic import Field, ValidationError, field_validator

from ...explainer.config import Link, Method
from ...secagg import sealing
from ...trainer.config import DifferentialPrivacy, TrainingConfig
from ...trainer.data.schema import Schema
from ...trainer.state import Layout
from ..config.toml import Table
from ..errors import IdentityError, NodeError
from .arrays import pack_arrays, unpack_arrays

HEADER = b"FSR\x01"
MAX_SIZE = 2**30
MAX_REFERENCE_ROWS = 10_000
KEY_SIZE, ACCOUNT_SIZE = 32, 20
ENTRY_SIZE = ACCOUNT_SIZE + sealing.sealed_size(KEY_SIZE)


class Spec(Table):
    """The part of run.toml that sites need and the public must not see."""

    code: str
    # What the code builds, so that a sum can be opened and audited without executing it.
    layout: Layout
    data_schema: Schema
    training: TrainingConfig
    method: Method
    importance_rows: int = Field(ge=1, le=1_000_000)
    differential: DifferentialPrivacy | None
    # The run and round whose model this run starts from.
    origin: tuple[int, int] | None

    @field_validator("layout")
    @classmethod
    def _check_layout(cls, layout: Layout) -> Layout:
        starts = [slot.start for slot in layout.slots]
        if not starts or starts != [0, *(slot.span.stop for slot in layout.slots[:-1])]:
            raise ValueError("the tensors must lie end to end")
        return layout

    @property
    def link(self) -> Link:
        return explained_output(self.data_schema)


@dataclass(frozen=True)
class Contents:
    spec: Spec
    # The model's tensors that never travel, as safetensors.
    fixed_tensors: bytes = field(repr=False)
    reference_rows: np.ndarray = field(repr=False)
    reference_labels: np.ndarray = field(repr=False)


def explained_output(schema: Schema) -> Link:
    """Images are explained on logits, since their probabilities saturate."""
    return "probability" if schema.task == "classification" and schema.kind != "image" else "identity"


def write_manifest(contents: Contents, run_key: bytes, box_keys: Mapping[str, bytes]) -> bytes:
    arrays = {
        "spec": np.frombuffer(contents.spec.model_dump_json().encode(), np.uint8),
        "fixed_tensors": np.frombuffer(contents.fixed_tensors, np.uint8),
        "reference_rows": contents.reference_rows,
        "reference_labels": contents.reference_labels,
    }
    entries = [
        bytes.fromhex(account[2:]) + sealing.seal(run_key, box_key, b"run key")
        for account, box_key in box_keys.items()
    ]
    wrapped = sealing.wrap(run_key, pack_arrays(arrays), b"manifest")
    return b"".join([HEADER, _commitment(run_key), bytes([len(entries)]), *entries, wrapped])


class Manifest:
    def __init__(self, data: bytes) -> None:
        start = len(HEADER) + KEY_SIZE + 1
        end = start + ENTRY_SIZE * sum(data[start - 1 : start])
        if not data.startswith(HEADER) or len(data) < end:
            raise NodeError(
                "The run's manifest is damaged, or from a later fedseal. Upgrade, or tell the admin."
            )
        self._commitment = data[len(HEADER) : start - 1]
        entries = (data[offset : offset + ENTRY_SIZE] for offset in range(start, end, ENTRY_SIZE))
        self.sealed_keys = {"0x" + entry[:ACCOUNT_SIZE].hex(): entry[ACCOUNT_SIZE:] for entry in entries}
        self._wrapped = data[end:]

    def run_key(self, account: str, box_secret: bytes) -> bytes:
        if account not in self.sealed_keys:
            raise IdentityError(
                f"{account} is not on this run's roster. Use the keystore of a member who is."
            )
        return sealing.unseal(self.sealed_keys[account], box_secret, b"run key")

    def contents(self, run_key: bytes) -> Contents:
        # Without the commitment, an admin could craft bytes that read differently under two sites' keys.
        if not hmac.compare_digest(_commitment(run_key), self._commitment):
            raise IdentityError("That is not this run's key. Use the key of this run, or tell the admin.")
        names = ("spec", "fixed_tensors", "reference_rows", "reference_labels")
        spec, fixed, rows, labels = unpack_arrays(sealing.unwrap(run_key, self._wrapped, b"manifest"), names)
        try:
            contents = Contents(Spec.model_validate_json(spec.tobytes()), fixed.tobytes(), rows, labels)
        except ValidationError:
            raise NodeError("The run's settings are not ones that this fedseal knows. Upgrade it.") from None
        _check_reference(contents)
        return contents


def _check_reference(contents: Contents) -> None:
    schema, labels = contents.spec.data_schema, contents.reference_labels
    if not (
        labels.shape == (labels.size,)
        and labels.size <= MAX_REFERENCE_ROWS
        and contents.reference_rows.shape == (labels.size, *schema.raw_shape)
        and contents.reference_rows.dtype == np.float32
        and (schema.task == "regression" or np.isin(labels, np.arange(schema.outputs)).all())
    ):
        raise NodeError("The run's reference set does not fit its schema. Ask the admin for a new run.")


def _commitment(run_key: bytes) -> bytes:
    return sealing.derive(run_key, b"commitment")
