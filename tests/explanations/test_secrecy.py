"""What a member with the run key can learn about one site's vectors."""

import re
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import urllib3
from support.explaining import EVEN, patients, study

from fedseal.contracts.types import NO_DIGEST
from fedseal.explainer.fixed_point import STEP
from fedseal.node.explaining.postings import posted_values
from fedseal.node.rest.server import serving
from fedseal.node.roles.unmasker import Unmasker
from fedseal.node.site.journal import Journal
from fedseal.secagg import masks, sealing
from fedseal.secagg.errors import SecaggError
from fedseal.secagg.parameters import MASK_MODULUS
from fedseal.secagg.submission import Binding

ROWS = patients(4, seed=99)


@pytest.fixture(scope="module")
def defaults(tmp_path_factory):
    with study(tmp_path_factory.mktemp("defaults"), EVEN) as federation:
        federation.train()
        federation.explain(ROWS)
        federation.explain(ROWS)
        federation.importance()
        yield federation


def all_readable_bytes(federation):
    """Every transaction and event, and each payload of a job as the run key opens it."""
    link, run_key = federation.link, federation.simulation.opened.run_key
    head = int(link.rpc.request("eth_blockNumber"), 16)
    blocks = link.rpc.batch([("eth_getBlockByNumber", hex(number), True) for number in range(head + 1)])
    parts = [bytes.fromhex(each["input"][2:]) for block in blocks for each in block["transactions"]]
    parts += [log.data for log in link.rpc.logs(link.contracts.emitters, 0, head)]
    for digest in {job.request.instances for job in federation.run.jobs.values()} - {NO_DIGEST}:
        parts.append(sealing.unwrap(run_key, link.store.fetch(digest, 10**6), b"instances"))
    return b"".join(parts)


def spellings(vector):
    """Three neighbouring values, in each form that a program might write them."""
    values = vector[1:4]
    yield b"".join((value % MASK_MODULUS).to_bytes(32) for value in values.tolist())
    yield b"".join(value.to_bytes(32, signed=True) for value in values.tolist())
    for order in "<>":
        yield np.array(masks.to_field(values), f"{order}u8").tobytes()
        yield from (values.astype(f"{order}i{size}").tobytes() for size in (4, 8))
        yield from ((values * STEP).astype(f"{order}f{size}").tobytes() for size in (4, 8))


def exposed(federation):
    """For each vector that a site computed, whether it can be found."""
    readable, jobs = all_readable_bytes(federation), federation.run.jobs.values()
    vectors = [row for job in jobs for name in EVEN for row in federation.plain_vectors(name, job)]
    return [any(spelling in readable for spelling in spellings(vector)) for vector in vectors]


def test_no_transaction_event_or_payload_holds_a_sites_vector(defaults):
    assert exposed(defaults) == [False] * len(EVEN) * (2 * len(ROWS) + 2)


def test_the_same_search_finds_every_vector_of_an_open_run(tmp_path):
    with study(tmp_path, EVEN, disclosure="open") as federation:
        federation.train()
        federation.explain(ROWS)
        assert exposed(federation) == [True] * len(EVEN) * len(ROWS)


def all_rest_answers(federation):
    """Every route that the API describes, with a member's key, and every event so far."""
    link, jobs = federation.link, federation.run.jobs
    with serving(link.invite, link.endpoint, "127.0.0.1", 0, federation.simulation.admin) as server:

        def get(path, headers=()):
            headers = {"Authorization": f"Bearer {server.token}", **dict(headers)}
            reply = urllib3.request("GET", server.origin + path, headers=headers, preload_content=False)
            assert reply.status == 200, path
            return reply

        routes = get("/openapi.json").json()["paths"].keys() - {"/v1/events", "/health"}
        paths = {route.format(run=1, round=1, id=job) for route in routes for job in jobs}
        answers = [get(path).data for path in paths]
        with get("/v1/events", {"Last-Event-ID": "0"}) as stream:
            ends = len(jobs)
            while ends:
                answers.append(stream.readline())
                ends -= b"JobFinished" in answers[-1]
    return b"\n".join(answers).decode()


def test_no_rest_answer_holds_a_sites_vector(defaults):
    text, jobs = all_rest_answers(defaults), defaults.run.jobs.values()
    numbers = [float(each) for each in re.findall(r"-?\d{1,20}(?:\.\d+)?(?:e-\d+)?", text)]
    triples = set(zip(numbers, numbers[1:], numbers[2:], strict=False))
    blobs = b"".join(bytes.fromhex(each) for each in re.findall(r"(?:[0-9a-f]{2}){12,}", text))

    def is_found(vector):
        forms = (vector[1:4], vector[1:4] * STEP, np.array(masks.to_field(vector[1:4]), float))
        return any(tuple(form) in triples for form in forms) or any(s in blobs for s in spellings(vector))

    assert all(is_found(row) for job in jobs for row in np.reshape(job.mean, (job.request.vectors, -1)))
    assert not any(
        is_found(row) for job in jobs for name in EVEN for row in defaults.plain_vectors(name, job)
    )


def masks_of(federation, job):
    posted = posted_values(federation.link, federation.run, job)
    plain = [federation.plain_vectors(name, job).ravel().tolist() for name in EVEN]
    return (np.array(list(posted.values()), object) - np.array(plain, object)) % MASK_MODULUS


def test_every_mask_is_fresh_and_fills_the_field(defaults):
    drawn = np.concatenate([masks_of(defaults, job).ravel() for job in defaults.run.jobs.values()])
    assert len(set(drawn)) == len(drawn)
    assert min(drawn) > 2**32 and max(drawn) < MASK_MODULUS - 2**32
    assert 0.3 < np.mean(drawn / MASK_MODULUS) < 0.7


def test_one_validator_holds_only_a_share_of_a_mask_and_others_hold_nothing(defaults):
    job, invite, identities = defaults.run.jobs[1], defaults.link.invite, defaults.simulation.identities
    sealed = defaults.link.store.fetch(job.masks[3], job.request.mask_size)
    contract, sender = (
        bytes.fromhex(each[2:]) for each in (invite.federation, identities["dogwood"].account)
    )
    binding = Binding(invite.chain_id, contract, defaults.run.id, job.id, sender)

    share = masks.unpack_mask_share(sealed, job.values, binding, 3, 0, identities["ash"].box_secret)
    assert set(share.tolist()).isdisjoint(masks_of(defaults, job)[3])
    for secret in (defaults.simulation.admin.box_secret, defaults.simulation.opened.run_key):
        with pytest.raises(SecaggError, match="another member"):
            masks.unpack_mask_share(sealed, job.values, binding, 3, 0, secret)


def test_whatever_its_rpc_says_a_validator_opens_no_second_sum(defaults):
    run, job = defaults.run, defaults.run.jobs[1]
    validator = min(job.mask_shares)
    without_one = {trainer: job.masks[trainer] for trainer in range(3)}
    lies = [
        ("another sum", replace(job, id=9, masks=without_one)),
        ("another sum", replace(job, masks=job.masks | {0: run.jobs[2].masks[0]})),
        ("too few", replace(job, id=10, masks={3: job.masks[3]})),
    ]
    with closing(Journal(defaults.simulation.state_folder(*run.validator_names([validator])))) as journal:
        seat = SimpleNamespace(terms=run.terms, hash=run.hash, site=SimpleNamespace(journal=journal))
        for message, lie in lies:
            with pytest.raises(SecaggError, match=message):
                Unmasker(seat, validator).mask_share(run, lie)
