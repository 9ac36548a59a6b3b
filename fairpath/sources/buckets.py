"""Object stores. Arrow lists them and reads text; Polars reads their Parquet itself."""

import io
import os
import re
from typing import Any, BinaryIO

from fairpath.errors import InputError
from fairpath.sources.stores import Entry
from fairpath.wording import quoted

_S3, _GOOGLE, _AZURE = ("s3", "s3a"), ("gs", "gcs"), ("az", "azure", "abfs", "abfss")
_AZURE_HOST = re.compile(r"([a-z0-9-]+)@([a-z0-9]+)\.(dfs|blob)\.core\.windows\.net")


def locate_in_bucket(scheme: str, rest: str) -> tuple["Bucket", str]:
    """The store and the path in it. No message holds the address, which may hold a secret."""
    if scheme not in (*_S3, *_GOOGLE, *_AZURE):
        raise InputError(
            f"{quoted(scheme + '://')} addresses are not read. Download the log, or use an "
            "s3://, gs:// or az:// address."
        )
    host, _, key = rest.partition("/")
    azure = _AZURE_HOST.fullmatch(host) if scheme in _AZURE else None
    if not (azure or re.fullmatch(r"[\w.-]+", host)) or re.search(r"\?[\w-]+=", key):
        raise InputError(
            f"The {scheme}:// address must be a bucket and a path, with no credentials or "
            "options. Put those in the environment, as for Polars."
        )
    bucket = azure[1] if azure else host
    try:
        files = _connect(scheme, bucket, azure[2] if azure else None)
    except (OSError, ValueError, ImportError):
        raise InputError(
            f"Cannot connect to {quoted(f'{scheme}://{host}')}. Check its name, and the "
            "credentials and region in the environment."
        ) from None
    return Bucket(files, f"{scheme}://{host}", bucket), f"{bucket}/{key}".rstrip("/")


def _setting(*names: str) -> str | None:
    return next((os.environ[name] for name in names if os.environ.get(name)), None)


def _connect(scheme: str, bucket: str, account: str | None) -> Any:
    from pyarrow import fs

    if scheme in _GOOGLE:
        return fs.GcsFileSystem()
    if scheme in _AZURE:
        if not (account := account or _setting("AZURE_STORAGE_ACCOUNT_NAME")):
            raise InputError("Set AZURE_STORAGE_ACCOUNT_NAME to read an az:// address.")
        return fs.AzureFileSystem(account, account_key=_setting("AZURE_STORAGE_ACCOUNT_KEY"))
    endpoint = _setting("AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    region = _setting("AWS_REGION", "AWS_DEFAULT_REGION")
    if not region:
        region = "us-east-1" if endpoint else fs.resolve_s3_region(bucket)
    return fs.S3FileSystem(region=region, endpoint_override=endpoint)


class Bucket:
    """One bucket or container. Each path starts with its name."""

    is_local = False

    def __init__(self, files: Any, root: str, bucket: str) -> None:
        self._files, self._root, self._bucket = files, root, bucket

    def entry(self, path: str) -> Entry | None:
        from pyarrow import fs

        try:
            info = self._files.get_file_info(path)
        except ValueError:
            return None
        return None if info.type == fs.FileType.NotFound else self._entry(info)

    def children(self, folder: str) -> list[Entry]:
        from pyarrow import fs

        found = self._files.get_file_info(fs.FileSelector(folder))
        return sorted(map(self._entry, found), key=lambda entry: entry.path)

    def _entry(self, info: Any) -> Entry:
        identity = (self._files.type_name, self._root.partition("//")[2], info.path, info.is_file)
        return Entry(info.path, not info.is_file, info.size or 0, identity)

    def ancestors(self, folder: str) -> list[str]:
        names = folder.split("/")
        return ["/".join(names[:depth]) for depth in range(len(names), 0, -1)]

    def open(self, path: str) -> BinaryIO:
        # Each read is a request, and decompressors read a few kilobytes at a time.
        return io.BufferedReader(self._files.open_input_file(path), 1 << 20)

    def address(self, path: str) -> str:
        return self._root + path.removeprefix(self._bucket)
