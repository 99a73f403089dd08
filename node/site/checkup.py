"""Tries all that a site's node will need, and sends no transaction."""

from pathlib import Path

from ...trainer.data.load import format_of
from ..chain.endpoint import origin
from ..chain.nonces import ether
from ..errors import ChainError, IdentityError
from ..ledger.state import Run
from ..link import Link
from ..runs.opened import open_run
from .data import check_row_count
from .findings import Findings
from .folder import Folder
from .gas import rounds_of_gas
from .keystore import Identity
from .rehearsal import check_data, check_device, check_model

# The same bytes make the same object, so checks leave one object in the bucket between them.
PROBE = b"fedseal check"


def check_site(findings: Findings, folder: Folder, reference: str, data: Path | None) -> None:
    site = folder.site
    identity, link, approved = _keystore(findings, folder), _chain(findings, folder), _state(findings, folder)
    device = check_device(findings, site.device)
    run = opened = state = None
    if link:
        _bucket(findings, link)
    if link and identity:
        run = _run(findings, link, identity, reference)
        _gas(findings, link, run, identity.account)
    if link and identity and run:
        with findings.about("payloads"):
            opened = open_run(link, run, identity)
            state = opened.state(run.model)
            findings.ok("payloads", f"Read run {run.id}'s manifest and model.")

    data = data or site.data
    if not (identity and run and opened):
        with findings.about("data"):
            if data:
                format_of(data)
            findings.note("data", "The data and the model can be checked once the run can be read.")
        return
    records, trainers = None, run.roster.trainers
    if identity.account in trainers:
        records = check_data(findings, data, opened.spec.data_schema, site.renames)
        with findings.about("data"):
            if records:
                check_row_count(len(records), run.roster.samples[trainers.index(identity.account)])
    if run.hash not in approved:
        findings.note(
            "model",
            f"Not run, since this site has not approved it. Review it with `fedseal approve {run.id}`.",
        )
    elif state:
        check_model(findings, opened.blueprint, state, device, records, opened.spec.differential is not None)


def _keystore(findings: Findings, folder: Folder) -> Identity | None:
    with findings.about("keystore"):
        identity, path = folder.identity, folder.site.keystore
        findings.ok("keystore", f"{path} holds the key of {identity.account}.")
        for secret in (path, folder.password_file or folder.site.password_file):
            if secret and secret.stat().st_mode & 0o077:
                findings.note("keystore", f"Other users can read {secret}. Give it mode 600.")
        return identity


def _chain(findings: Findings, folder: Folder) -> Link | None:
    with findings.about("chain"):
        link = folder.link()
        link.refresh()
        findings.ok(
            "chain", f"{origin(link.endpoint.url)} serves the federation, on chain {link.invite.chain_id}."
        )
        return link


def _state(findings: Findings, folder: Folder) -> set[bytes]:
    """The runs that the site has approved."""
    with findings.about("state"):
        return folder.journal().approved()
    return set()


def _bucket(findings: Findings, link: Link) -> None:
    if link.invite.s3:
        with findings.about("payloads"):
            link.store.fetch(link.store.stage(PROBE)[0], len(PROBE))
            findings.ok("payloads", f"Wrote to the bucket {link.invite.s3.bucket}, and read it back.")


def _run(findings: Findings, link: Link, identity: Identity, reference: str) -> Run | None:
    with findings.about("keystore"):
        link.sender(identity.private_key)  # refuses a development key on a real chain
    with findings.about("roster"):
        ledger = link.ledger
        if identity.account not in ledger.members:
            raise IdentityError(f"{identity.account} is not a member. Send card.toml to the admin.")
        if not ledger.runs and reference == "current":
            findings.note(
                "roster", "The federation has no run yet. The admin starts one with `fedseal run start`."
            )
            return None
        run = ledger.run(reference)
        seats = {
            "trains": run.roster.trainers,
            "validates": run.roster.validators,
            "audits": run.roster.auditors,
        }
        roles = [role for role, accounts in seats.items() if identity.account in accounts]
        if identity.account == ledger.admin:
            roles.append("is the admin")
        if not roles:
            raise IdentityError(
                f"This site is not on run {run.id}'s roster. Ask the admin for a run with it."
            )
        ended = ", which has ended" if run.ending is not None else ""
        findings.ok("roster", f"This site {' and '.join(roles)} in run {run.id}{ended}.")
        return run


def _gas(findings: Findings, link: Link, run: Run | None, account: str) -> None:
    with findings.about("gas"):
        balance, remedy = (
            link.rpc.balance(account),
            f"Send funds to {account} on chain {link.invite.chain_id}.",
        )
        if balance == 0 and link.rpc.gas_price() > 0:
            raise ChainError(f"The wallet is empty. {remedy}")
        if run is None or run.ending is not None or (rounds := rounds_of_gas(link, run, account)) is None:
            findings.ok("gas", f"The wallet holds {ether(balance)}.")
            return
        ahead = run.settings.rounds - sum(
            each.ended_at is not None for each in run.rounds.values() if each.number
        )
        lasts = f"{ether(balance)} will last about {rounds:,} rounds, and the run has {ahead:,} to go."
        if rounds < ahead:
            raise ChainError(f"{lasts} {remedy}")
        findings.ok("gas", lasts)
