"""Payloads as objects in an S3 bucket, each named by its digest."""

import logging
from collections.abc import Callable
from io import BytesIO
from typing import Any, TypeVar

from urllib3.exceptions import HTTPError

from ...contracts.abi import Transaction
from ..chain.patience import Outage, Patience
from ..errors import ChainError, ConfigError
from .digest import digest_of
from .s3_config import S3Config
from .store import PayloadMissing

try:
    import boto3
    from botocore import exceptions as failures
    from botocore.config import Config
except ImportError:
    raise ConfigError("The S3 payload store needs boto3. Run: pip install 'fedseal[s3]'") from None

FORMAT = "v1"
ABSENT = ("NoSuchKey", "404")
PASSING = ("RequestTimeout", "SlowDown", "OperationAborted")
BROKEN_CONNECTION = (
    failures.ConnectionError,
    failures.HTTPClientError,
    failures.IncompleteReadError,
    HTTPError,
)

Result = TypeVar("Result")

# Its debug log holds session tokens and signed headers.
logging.getLogger("botocore").setLevel(logging.WARNING)


class S3Store:
    """Credentials come from boto3's usual variables and files."""

    def __init__(self, config: S3Config, patient: bool) -> None:
        self.patience = Patience(patient)
        self._config = config
        self._name = f"The S3 bucket {config.bucket}" + (
            f" at {config.endpoint_url}" if config.endpoint_url else ""
        )
        settings = Config(
            connect_timeout=3,
            read_timeout=60,
            retries={"total_max_attempts": 1},
            # The digest covers every byte already, and not every S3 server knows the newer checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            self._client: Any = boto3.Session().client(
                "s3", endpoint_url=config.endpoint_url, region_name=config.region, config=settings
            )
        except failures.BotoCoreError as error:
            raise ConfigError(f"{error}. Check the AWS_* variables and ~/.aws.") from None

    def stage(self, data: bytes) -> tuple[bytes, list[Transaction]]:
        digest = digest_of(data)
        # A BytesIO shares the bytes that it is made from.
        self._persist(lambda: self._client.put_object(**self._object(digest), Body=BytesIO(data)))
        return digest, []

    def fetch(self, digest: bytes, max_size: int) -> bytes:
        def download() -> bytes:
            response = self._client.get_object(**self._object(digest))
            body, size = response["Body"], response.get("ContentLength", max_size + 1)
            try:
                if size > max_size:
                    raise PayloadMissing(digest, f"has {size:,} bytes, above the {max_size:,} expected")
                return body.read()
            finally:
                body.close()

        data = self._persist(download)
        if data is None:
            raise PayloadMissing(digest, "is not in the bucket")
        if digest_of(data) != digest:
            raise PayloadMissing(digest, "was altered in the bucket")
        return data

    def has(self, digest: bytes) -> bool:
        """Whether an object has that name. Only `fetch` checks its bytes."""
        if self._persist(lambda: self._client.head_object(**self._object(digest))) is not None:
            return True
        # The reply to a HEAD has no body, so it reads the same for a missing bucket.
        if self._persist(lambda: self._client.head_bucket(Bucket=self._config.bucket)) is None:
            raise self._no_bucket()
        return False

    def delete(self, digest: bytes) -> None:
        self._persist(lambda: self._client.delete_object(**self._object(digest)))

    def close(self) -> None:
        """End every wait on this store with a `ChainError`."""
        self.patience.stop()
        self._client.close()

    def _object(self, digest: bytes) -> dict[str, str]:
        key = f"{self._config.prefix}/{FORMAT}/{digest.hex()}".lstrip("/")
        return {"Bucket": self._config.bucket, "Key": key}

    def _persist(self, operation: Callable[[], Result]) -> Result | None:
        """The operation's result, or None if the server says that there is no such object."""

        def attempt() -> Result | None:
            try:
                return operation()
            except failures.ClientError as error:
                code = str(error.response.get("Error", {}).get("Code"))
                if code in ABSENT and error.operation_name != "PutObject":
                    return None
                status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
                raise self._refusal(code, status) from None
            except BROKEN_CONNECTION as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise ChainError(
                        f"{self._name} has a certificate that isn't trusted. "
                        "If a private CA signed it, set AWS_CA_BUNDLE."
                    ) from None
                raise Outage(f"{self._name} doesn't answer. Check that its server is up.") from None
            except failures.BotoCoreError as error:
                raise ConfigError(
                    f"{self._name} can't be used: {error}. "
                    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
                ) from None

        return self.patience.persist(attempt)

    def _refusal(self, code: str, status: int) -> Exception:
        if status >= 500 or status == 429 or code in PASSING:
            return Outage(f"{self._name} answers HTTP {status}. Check its server's health and free space.")
        if code == "NoSuchBucket":
            return self._no_bucket()
        # Without s3:ListBucket, AWS answers "denied" for an object that is only absent.
        return ChainError(
            f"{self._name} refuses the request ({code[:60]!r}). Check this machine's clock, and that its "
            "credentials allow s3:GetObject, s3:PutObject and s3:ListBucket, and to prune s3:DeleteObject."
        )

    def _no_bucket(self) -> ChainError:
        return ChainError(f"{self._name} doesn't exist. Create it, or correct its name in federation.toml.")
