"""The bucket that a federation shares. Credentials are each site's own, and never part of this."""

from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator

from ..chain.endpoint import is_url


class S3Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    bucket: str = Field(description="The bucket for payloads. Without `[s3]` they travel as calldata.")
    prefix: str = Field(default="", description="A folder in the bucket.")
    endpoint_url: str | None = Field(default=None, description="The server, if it is not AWS.")
    region: str | None = Field(
        default=None, pattern=r"^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?$", description="The bucket's region."
    )

    @field_validator("bucket")
    @classmethod
    def _check_bucket(cls, bucket: str) -> str:
        if not (bucket.isascii() and bucket.replace("-", "").replace(".", "").replace("_", "").isalnum()):
            raise ValueError("must be the bucket's name alone, without s3:// or a path (see prefix)")
        return bucket

    @field_validator("prefix")
    @classmethod
    def _trim_prefix(cls, prefix: str) -> str:
        return prefix.strip("/")

    @field_validator("endpoint_url")
    @classmethod
    def _check_endpoint(cls, url: str | None) -> str | None:
        if url is not None and (not is_url(url, ("http", "https")) or "@" in urlsplit(url).netloc):
            raise ValueError("must look like https://host:port, without credentials: every member reads it")
        return url
