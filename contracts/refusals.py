"""Turns each custom error into a sentence with the cause and the remedy."""

from functools import cache

from eth_abi import abi as codec
from eth_abi.exceptions import DecodingError

from .abi import Signature, artifact
from .decoding import EMITTERS
from .errors import Refused
from .types import Phase, Role, Stage

_SEE_STATUS = "See `fedseal status`."
_NEW_CARD = "Ask the site for the card that `fedseal join` wrote from this federation's invite."
_BUG = "This is a bug in the caller. Check that all sites run the same fedseal."

SENTENCES = {
    "AlreadyAnswered": "{member} has already answered in this step. Nothing more is needed.",
    "AlreadyMember": "That key or name already belongs to the member {account}. See `fedseal member list`.",
    "BadCard": "The card's signature does not match it. " + _NEW_CARD,
    "BadChunkSize": "A chunk of {size} bytes is empty or too large. " + _BUG,
    "BadJobSize": "A job takes 1 to {limit} values, not {values}. Explain fewer rows or features at once.",
    "BadName": "A name has 1 to 64 bytes. Join again under another name.",
    "BadPrefix": "The chunk follows no full chunk that was posted. Post the payload again.",
    "BadRosterSize": "A roster has at most 128 trainers, 15 validators and 32 auditors. Shorten it.",
    "BadSampleCount": "A trainer has 1 to 16,777,216 samples, not {samples}. Correct the roster.",
    "BadSampleSize": (
        "A round would sample {sampleSize} of {trainers} trainers, and a sum needs {minContributors} "
        "(at least 2). Add trainers or raise training.fraction."
    ),
    "BadSettings": "Rounds, epochs and both deadlines must be at least 1.",
    "BadTerms": (
        "The run's terms are out of range. Check required_sites, the bounds and the rates in run.toml."
    ),
    "BadThreshold": "The threshold must be a majority of the {validators} validators, not {threshold}.",
    "DeadlinePassed": (
        "The deadline was {deadline}, and the chain's time is {time}. "
        "If this site needs longer, ask the admin for `fedseal run set deadline=SECONDS`."
    ),
    "ECDSAInvalidSignature": "The card's signature is damaged. " + _NEW_CARD,
    "ECDSAInvalidSignatureLength": "The card's signature is damaged. " + _NEW_CARD,
    "ECDSAInvalidSignatureS": "The card's signature is damaged. " + _NEW_CARD,
    "FailedCall": "The recipient refused the payment. Name another address.",
    "IndirectCall": "Chunks must come straight from a plain account. Use a key with no code or delegation.",
    "InsufficientBalance": "The contract holds {balance} wei and would pay {needed}. " + _BUG,
    "JudgmentStarted": "The check came after the judgment had started. Nothing more is needed.",
    "ListedTwice": "{account} stands twice in one role. Correct the roster.",
    "NoModel": "Round {round} of run {run} made no model. " + _SEE_STATUS,
    "NoRecipient": "The zero address can't be paid. Name another address.",
    "NotAContributor": "{trainer} was not in this model's first explanation, so it can't be in a later one.",
    "NotAMember": "{account} is not a member. The admin adds it with `fedseal member add CARD`.",
    "NotAdditive": (
        "Vector {vector} does not add up to the model's output. Check that the model is deterministic."
    ),
    "NotAgreed": "That model lacks the threshold's votes, or was not published. " + _SEE_STATUS,
    "NotChecking": "Run {run} is not in its check phase. " + _SEE_STATUS,
    "NotOnRoster": "{account} is no {role} of this run. Use a key on its roster, or start a new run.",
    "NotReady": "Run {run} can't start a round yet. " + _SEE_STATUS,
    "NotRunning": "Run {run} has ended or does not exist. Go on from it with `fedseal run start --from`.",
    "NotSampled": "{trainer} was not sampled for this round. It may be for the next.",
    "NothingOwed": "{account} has nothing to claim. Rewards come with accepted rounds of a run with a pool.",
    "NothingToExplain": "Round {round} of run {run} made no model. Choose a round that did.",
    "OverBudget": (
        "The job needs {requested} of the run's budget of explanations, and {left} are left. "
        "Ask for fewer, or start a run with a larger explanations.budget."
    ),
    "OwnableInvalidOwner": "{owner} can't be the admin. Name a member.",
    "OwnableUnauthorizedAccount": "{account} is not the admin. Use the admin's keystore.",
    "PayloadNotPosted": "The chain holds no payload of {size} bytes with that digest. Post it first.",
    "SafeCastOverflowedIntDowncast": "{value} does not fit {bits} bits. " + _BUG,
    "SafeCastOverflowedIntToUint": "{value} is negative. " + _BUG,
    "SafeCastOverflowedUintDowncast": "{value} does not fit {bits} bits. " + _BUG,
    "SafeCastOverflowedUintToInt": "{value} is too large. " + _BUG,
    "SharesDiffer": (
        "These are not the shares that validator {validator} posted. Read them from the chain again."
    ),
    "StillAwaited": "Some members are still awaited, until {deadline}. Try again after that.",
    "TooFewKeyShares": "{posted} of the {threshold} key shares needed are posted. Wait for the validators.",
    "Unauthorized": "{caller} may not do this. Use the admin's keystore.",
    "ValueOutOfRange": "Value {index} is beyond 2,048 in magnitude. Scale the model's outputs down.",
    "WrongPhase": "The round is in its {current} phase, and this needs {required}. " + _SEE_STATUS,
    "WrongRound": "The run is at round {current}, not {given}. " + _SEE_STATUS,
    "WrongSize": "The size is {given}, and must be {expected}. Check that all sites run the same fedseal.",
    "WrongStage": "The job's stage is {current}, and this needs {required}. " + _SEE_STATUS,
}

_ENUMS = {
    ("WrongPhase", "current"): Phase,
    ("WrongPhase", "required"): Phase,
    ("WrongStage", "current"): Stage,
    ("WrongStage", "required"): Stage,
    ("NotOnRoster", "role"): Role,
}


def refusal(revert_data: bytes) -> Refused:
    try:
        error = errors()[revert_data[:4]]
        fields = {
            name: _ENUMS[error.name, name](value).label if (error.name, name) in _ENUMS else value
            for name, value in zip(
                error.input_names, codec.decode(error.inputs, revert_data[4:]), strict=True
            )
        }
    except (KeyError, ValueError, DecodingError):
        return Refused("Unknown", "The transaction failed with no reason. Check the chain's gas limit.")
    return Refused(error.name, SENTENCES[error.name].format(**fields))


@cache
def errors() -> dict[bytes, Signature]:
    return {
        error.selector: error for name in (*EMITTERS, "Payloads") for error in artifact(name).errors.values()
    }
