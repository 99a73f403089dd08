"""A site's folder, with what flags and variables override. Each file is read only when it is needed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...contracts.abi import Transaction
from ..admin.members import require_admin
from ..chain.endpoint import Endpoint
from ..config.federation import Invite, read_invite
from ..config.site import SiteConfig, read_site
from ..config.toml import validate
from ..errors import IdentityError
from ..ledger.state import Run
from ..link import Link, transact
from .journal import Journal
from .keystore import Identity, open_keystore, read_password

if TYPE_CHECKING:
    from ..runs.opened import OpenedRun


@dataclass
class Folder:
    site_file: Path = Path("site.toml")
    invite_file: Path | None = None
    rpc_url: str | None = None
    password_file: Path | None = None

    @cached_property
    def site(self) -> SiteConfig:
        return read_site(self.site_file)

    @cached_property
    def invite(self) -> Invite:
        """An onlooker needs no site: the invite alone will do."""
        default = self.site.invite if self.site_file.exists() else self.site_file.with_name("invite.toml")
        return read_invite(self.invite_file or default)

    @cached_property
    def endpoint(self) -> Endpoint:
        # The site's token is for the site's own RPC, so it never follows an override elsewhere.
        if self.rpc_url is None and self.site_file.exists():
            return self.site.rpc
        return validate({"url": self.rpc_url or self.invite.rpc}, Endpoint, "the RPC's address")

    @cached_property
    def identity(self) -> Identity:
        return open_keystore(
            self.site.keystore, lambda: read_password(self.password_file or self.site.password_file)
        )

    def link(self, patient: bool = False) -> Link:
        return Link(self.invite, self.endpoint, patient)

    def admin_link(self) -> Link:
        """For commands that only the admin may give. Its ledger is up to date."""
        link = self.link()
        require_admin(link.read(), self.identity)
        return link

    def send(self, link: Link, transaction: Transaction) -> None:
        transact(link.sender(self.identity.private_key), [transaction])

    def journal(self) -> Journal:
        return Journal(self.site.state)

    def open_approved(self, link: Link, run: Run) -> "OpenedRun":
        """For commands that go on to execute the run's code."""
        from ..runs.opened import open_run

        opened = open_run(link, run, self.identity)
        if run.hash not in self.journal().approved():
            raise IdentityError(
                f"This executes run {run.id}'s model.py, which this site has not approved. "
                f"Review it with `fedseal approve {run.id}`."
            )
        return opened
