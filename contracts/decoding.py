"""Reads logs as typed events."""

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any, TypeVar, get_type_hints

from eth_abi import abi as codec
from eth_abi.exceptions import DecodingError

from . import events
from .abi import Log, Signature, artifact
from .errors import ContractError

EMITTERS = ("Federation", "Rounds", "Checks", "Rewards", "Explanations")

T = TypeVar("T")


def decode_event(log: Log) -> events.Event:
    try:
        signature = signatures()[log.topics[0]]
        # Only OpenZeppelin's events have indexed fields, and those have no others.
        words = b"".join(log.topics[1:]) + log.data
        return build(getattr(events, signature.name), _decode(signature, words))
    except (IndexError, KeyError, ValueError, OverflowError, DecodingError) as error:
        raise ContractError(
            f"Block {log.block} holds a log that no fedseal contract emits. "
            "Check that the RPC and the federation's address are the right ones."
        ) from error


def build(kind: Callable[..., T], values: tuple[Any, ...]) -> T:
    """An event or struct from its decoded fields, with nested structs and enums typed too."""
    return kind(*(_typed(hint, value) for hint, value in zip(_hints(kind), values, strict=True)))


@cache
def signatures() -> dict[bytes, Signature]:
    return {event.hash: event for name in EMITTERS for event in artifact(name).events.values()}


def _decode(signature: Signature, words: bytes) -> tuple[Any, ...]:
    # A name is the only string, and the contract does not check that it is UTF-8.
    values = codec.decode([kind.replace("string", "bytes") for kind in signature.inputs], words)
    return tuple(
        value.decode(errors="replace") if kind == "string" else value
        for kind, value in zip(signature.inputs, values, strict=True)
    )


@cache
def _hints(kind: Callable[..., object]) -> tuple[Any, ...]:
    return tuple(get_type_hints(kind).values())


def _typed(hint: Any, value: Any) -> Any:
    if isinstance(hint, type) and issubclass(hint, IntEnum):
        return hint(value)
    return build(hint, value) if hasattr(hint, "_fields") else value
