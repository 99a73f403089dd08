"""The one typed picture of a ledger, which REST and `status` both show. It needs only pydantic."""
