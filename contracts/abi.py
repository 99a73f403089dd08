"""Turns calls into transactions, and results, logs and reverts into values, by a contract's artifact."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from eth_abi import abi as codec
from eth_hash.auto import keccak


@dataclass(frozen=True, slots=True)
class Transaction:
    """`to` is None for a deployment, and `gas` is None to have it estimated."""

    to: str | None
    data: bytes
    gas: int | None
    value: int = 0


@dataclass(frozen=True, slots=True)
class Log:
    address: str
    topics: tuple[bytes, ...]
    data: bytes
    block: int
    transaction: bytes
    index: int


@dataclass(frozen=True, slots=True)
class Signature:
    """One function, event or error."""

    name: str
    inputs: tuple[str, ...]
    input_names: tuple[str, ...]
    outputs: tuple[str, ...]
    hash: bytes

    @property
    def selector(self) -> bytes:
        return self.hash[:4]


@dataclass(frozen=True, slots=True)
class Artifact:
    abi: list[dict[str, Any]]
    bytecode: bytes
    functions: Mapping[str, Signature]
    events: Mapping[str, Signature]
    errors: Mapping[str, Signature]


@dataclass(frozen=True, slots=True)
class Contract:
    """One deployed contract. Addresses are lower-case hex throughout."""

    name: str
    address: str

    def encode(self, function: str, *arguments: object) -> bytes:
        signature = artifact(self.name).functions[function]
        return signature.selector + codec.encode(signature.inputs, arguments)

    def decode(self, function: str, result: bytes) -> tuple[Any, ...]:
        return codec.decode(artifact(self.name).functions[function].outputs, result)

    def transaction(
        self, function: str, *arguments: object, gas: int | None = None, value: int = 0
    ) -> Transaction:
        return Transaction(self.address, self.encode(function, *arguments), gas, value)

    def topic(self, event: str) -> bytes:
        return artifact(self.name).events[event].hash


@cache
def artifact(name: str) -> Artifact:
    stored = json.loads((Path(__file__).with_name("artifacts") / f"{name}.json").read_bytes())

    def signatures(kind: str) -> dict[str, Signature]:
        return {entry["name"]: _signature(entry) for entry in stored["abi"] if entry["type"] == kind}

    return Artifact(
        stored["abi"],
        bytes.fromhex(stored["bytecode"].removeprefix("0x")),
        signatures("function"),
        signatures("event"),
        signatures("error"),
    )


def _signature(entry: Mapping[str, Any]) -> Signature:
    inputs = _types(entry["inputs"])
    return Signature(
        name=entry["name"],
        inputs=inputs,
        input_names=tuple(parameter["name"] for parameter in entry["inputs"]),
        outputs=_types(entry.get("outputs", ())),
        hash=keccak(f"{entry['name']}({','.join(inputs)})".encode()),
    )


def _types(parameters: Sequence[Mapping[str, Any]]) -> tuple[str, ...]:
    return tuple(
        parameter["type"].replace("tuple", f"({','.join(_types(parameter.get('components', ())))})")
        for parameter in parameters
    )
