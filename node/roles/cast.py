"""Which roles a seat plays."""

from collections.abc import Callable

from ...trainer.data.records import Records
from ..ledger.state import Run
from .attendant import Attendant
from .explainer import Explainer
from .seat import Role, Seat
from .trainer import Trainer
from .unmasker import Unmasker
from .validator import Validator

Casting = Callable[[Seat, Run], list[Role]]


def cast(
    seat: Seat,
    run: Run,
    trainer: Callable[[Seat, int, Records, Run], Role] = Trainer,
    validator: Callable[[Seat, int], Role] = Validator,
) -> list[Role]:
    roles: list[Role] = [Attendant(seat)]
    if seat.trainer is not None:
        records = seat.records(run, seat.trainer)
        roles += [trainer(seat, seat.trainer, records, run), Explainer(seat, seat.trainer, records)]
    if seat.validator is not None:
        roles += [validator(seat, seat.validator), Unmasker(seat, seat.validator)]
    return roles
