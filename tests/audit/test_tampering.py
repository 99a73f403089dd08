"""Evidence that was changed must fail, and the failure must name the round."""

import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.forgery import read_events, with_event, write_events

from fedseal.contracts import events
from fedseal.contracts.judgment import SKETCH_MODULUS
from fedseal.contracts.types import Named
from fedseal.node.audit.folder import FolderSource, absence_file, checksum_of, payload_file
from fedseal.node.audit.record import round_payloads
from fedseal.node.audit.replay import audit, audit_folder
from fedseal.node.errors import ConfigError
from fedseal.node.payloads.digest import digest_of
from fedseal.node.runs.opened import wrap_state

# The events that the contracts work out, as opposed to those that repeat a member's word.
DERIVED = (
    events.RoundStarted,
    events.TrainingClosed,
    events.UpdateJudged,
    events.StrikesChanged,
    events.TrainerSuspended,
    events.OpeningStarted,
    events.Earned,
    events.RoundEnded,
    events.Refunded,
    events.UnmaskingStarted,
    events.JobFinished,
)


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


def audit_with(evidence, file, data):
    original = (evidence / file).read_bytes()
    (evidence / file).write_bytes(data)
    report = audit_folder(evidence)
    (evidence / file).write_bytes(original)
    return report


def audit_record(directory, record):
    """Leaves the checksums out, as a forger would have made them good."""
    folder = FolderSource(directory)
    entries = [entry for entry, _ in record]
    return audit(SimpleNamespace(header=folder.header, entries=entries.__iter__, fetch=folder.fetch))


def variations(value):
    """The value, with one of its parts changed in each."""
    if isinstance(value, bool | Named):
        yield type(value)(not value)
    elif isinstance(value, int):
        yield value + 1
    elif isinstance(value, bytes):
        yield flipped(value, 0)
    elif isinstance(value, str):
        yield "0x" + "11" * 20
    else:
        for place in range(min(4, len(value))):
            for part in variations(value[place]):
                yield (*value[:place], part, *value[place + 1 :])


def test_one_changed_byte_in_any_file_fails_and_names_the_round(played, evidence):
    run, rng = played.runs[1], random.Random(0)
    rounds = {f"events/round-{number:05}.jsonl": number for number in run.rounds}
    rounds |= {
        payload_file(digest): each.number
        for each in run.rounds.values()
        for digest in round_payloads(run, each)
    }
    files = [str(path.relative_to(evidence)) for path in evidence.rglob("*") if path.is_file()]
    assert set(files) > rounds.keys()
    for file in set(files) - {"SHA256SUMS"}:
        data = (evidence / file).read_bytes()
        for changed in (flipped(data, rng.randrange(len(data))), data + b"\n"):
            report = audit_with(evidence, file, changed)
            assert (report.verified, report.round) == (False, rounds.get(file)), file
            assert file in report.problem


def test_every_byte_of_the_checksums_counts(evidence):
    data = (evidence / "SHA256SUMS").read_bytes()
    for position in range(len(data)):
        line = data.count(b"\n", 0, position)  # the header, the setup, and then each round from 0
        report = audit_with(evidence, "SHA256SUMS", flipped(data, position))
        assert (report.verified, report.round) == (False, line - 2 if line >= 2 else None), position


@pytest.mark.parametrize("number", [0, 3, 5])
def test_a_deleted_round_is_named(evidence, number):
    (evidence / f"events/round-{number:05}.jsonl").unlink()
    report = audit_folder(evidence)
    assert report.round == number and "is missing" in report.problem


def test_calldata_cannot_pass_for_pruned(played, evidence):
    digest = played.runs[1].rounds[1].submitted[0]
    (evidence / payload_file(digest)).unlink()
    assert "is missing" in audit_folder(evidence).problem
    (evidence / absence_file(digest)).touch()
    assert "calldata keeps" in audit_folder(evidence).problem


def test_a_wrong_key_share_cannot_vanish_unremarked(played, evidence):
    digest = played.runs[1].rounds[1].key_shares[2]
    (evidence / payload_file(digest)).unlink()
    (evidence / absence_file(digest)).touch()
    report = audit_folder(evidence, played.keyholders[1])
    assert report.unchecked == ["The key share of east in round 1 is gone."]


@pytest.mark.parametrize("run", [1, 2])
def test_each_derived_value_is_rederived(played, run):
    directory = played.folder / f"evidence-{run}"
    record = read_events(directory)
    assert audit_record(directory, record).verified
    latest = {type(event): place for place, (_, event) in enumerate(record) if isinstance(event, DERIVED)}
    assert run == 2 or latest.keys() == set(DERIVED)
    for place in latest.values():
        entry, event = record[place]
        for field, value in vars(event).items():
            for forged in variations(value):
                forgery = with_event(entry, replace(event, **{field: forged}))
                report = audit_record(directory, [*record[:place], forgery])
                assert not report.verified and "record ends" not in report.problem, (event, field)
                assert report.round == vars(event).get("round", report.round)


def test_no_step_can_be_left_out_or_repeated(played):
    directory = played.folder / "evidence-1"
    record, kinds = read_events(directory), (*DERIVED, events.UpdateSubmitted, events.CheckPosted)
    earliest = {type(event): place for place, (_, event) in reversed(list(enumerate(record)))}
    for place in (earliest[kind] for kind in (*kinds, events.VectorsPosted, events.MaskSharePosted)):
        without = audit_record(directory, record[:place] + record[place + 1 :])
        if place == earliest[events.JobFinished]:  # a call of its own, which may be yet to come
            assert {job.job: job.outcome for job in without.explanations} == {1: "in progress", 2: "done"}
        else:
            assert not without.verified, record[place]
        assert not audit_record(directory, record[: place + 1] + record[place:]).verified, record[place]


def test_a_record_cannot_end_within_a_transaction(played):
    directory = played.folder / "evidence-1"
    record = read_events(directory)
    for kind in (events.RoundStarted, events.RunEnded, events.Refunded):
        place = max(place for place, (_, event) in enumerate(record) if isinstance(event, kind))
        assert "the record ends before" in audit_record(directory, record[:place]).problem


def test_forged_terms_do_not_fit_the_run_hash(evidence):
    def forge(entry, event):
        if isinstance(event, events.RunProposed):
            return with_event(entry, replace(event, terms=event.terms._replace(validator_share=0)))
        return entry, event

    write_events(evidence, [forge(*each) for each in read_events(evidence)])
    assert "the run's hash" in audit_folder(evidence).problem


def test_a_forged_vector_does_not_give_the_mean(evidence):
    record = read_events(evidence)
    place = max(place for place, (entry, _) in enumerate(record) if entry.values)
    entry, event = record[place]
    record[place] = entry.model_copy(update={"values": (entry.values[0] ^ 2**12, *entry.values[1:])}), event
    write_events(evidence, record)
    report = audit_folder(evidence)
    assert report.round == 5 and "in explanation 2, JobFinished has mean" in report.problem


def test_a_model_that_every_validator_agreed_on_is_still_rederived(played, evidence):
    opened, honest = played.simulation.opened, played.runs[1].model
    state = opened.state(honest)
    planted = wrap_state(opened.run_key, replace(state, weights=state.weights + 1))
    (evidence / payload_file(digest_of(planted))).write_bytes(planted)
    record = [
        with_event(entry, replace(event, model=digest_of(planted)))
        if vars(event).get("model") == honest
        else (entry, event)
        for entry, event in read_events(evidence)
    ]
    write_events(evidence, record)
    assert audit_folder(evidence).verified
    report = audit_folder(evidence, played.keyholders[1])
    assert report.round == 5 and f"the sum gives model {honest.hex()}" in report.problem


def test_false_sketches_with_the_true_norm_do_not_fit_the_sum(played, evidence):
    def forge(entry, event):
        if isinstance(event, events.CheckPosted) and event.round == 5:
            negated = (SKETCH_MODULUS - np.frombuffer(event.shares[0], ">u8")).astype(">u8").tobytes()
            return with_event(entry, replace(event, shares=(negated, *event.shares[1:])))
        return entry, event

    write_events(evidence, [forge(*each) for each in read_events(evidence)])
    assert audit_folder(evidence).verified
    report = audit_folder(evidence, played.keyholders[1])
    assert report.round == 5 and "the sketch shares of north, south, east are wrong" in report.problem


def test_later_evidence_asks_for_an_upgrade(evidence):
    (evidence / "evidence.json").write_text('{"version": 2}')
    (evidence / "SHA256SUMS").write_bytes(checksum_of(evidence, "evidence.json"))
    with pytest.raises(ConfigError, match="Upgrade"):
        audit_folder(evidence)


def test_no_forged_word_crashes_the_audit(played):
    directory = played.folder / "evidence-1"
    record = read_events(directory)
    kinds = {}
    for place, (entry, _) in enumerate(record):
        kinds.setdefault(entry.event, place)

    @settings(derandomize=True, deadline=None, max_examples=150, database=None)
    @given(st.sampled_from(sorted(kinds)), st.integers(0, 40), st.sampled_from([0, 1, 7, 255, 2**31, 2**255]))
    def forge(kind, word, value):
        place = kinds[kind]
        entry, event = record[place]
        start = 64 * (word % max(1, len(entry.data) // 64))
        data = f"{entry.data[:start]}{value:064x}{entry.data[start + 64 :]}"
        forged = [*record[:place], (entry.model_copy(update={"data": data}), event), *record[place + 1 :]]
        report = audit_record(directory, forged)
        assert data == entry.data or not report.verified or report.digest != genuine

    genuine = audit_record(directory, record).digest
    forge()
