"""The backup file: a gzipped tar of a manifest, batches of rows and media. It is written and read as a stream."""

import gzip
import io
import os
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

from pydantic import BaseModel, ValidationError

from propflow.data import DataError

FORMAT_VERSION = 1
MANIFEST_NAME, ROWS_PREFIX, MEDIA_PREFIX = "propflow-backup.json", "rows/", "media/"
MAX_MANIFEST_BYTES = 2**20


class Manifest(BaseModel):
    format: int
    release: str
    created_at: datetime
    migrations: list[tuple[str, str]] = []  # The applied migrations, which define the rows' schema.
    last_ids: dict[str, int] = {}  # The highest id allocated in each table.


@contextmanager
def create_private_file(path: Path) -> Iterator[IO[bytes]]:
    """Write a file with mode 0600 and rename it to `path` on success. Raises `DataError` if `path` exists."""
    if path.exists():
        raise DataError(f"{path} already exists. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".unfinished-") as directory:
            temporary_path = Path(directory) / path.name
            temporary_path.touch(mode=0o600)
            with temporary_path.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary_path.rename(path)
    except OSError as error:
        raise DataError(f"{path} could not be written: {error.strerror}.") from None


class ArchiveWriter:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self.tar = tar

    def add(self, name: str, content: bytes) -> None:
        entry = tarfile.TarInfo(name)
        entry.size, entry.mode, entry.mtime = len(content), 0o600, int(time.time())
        self.tar.addfile(entry, io.BytesIO(content))
        _clear_member_cache(self.tar)


@contextmanager
def open_archive_writer(path: Path) -> Iterator[ArchiveWriter]:
    # The lowest compression level: most of the bytes are photos, which are already compressed.
    with create_private_file(path) as file, tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as tar:
        yield ArchiveWriter(tar)


def _clear_member_cache(tar: tarfile.TarFile) -> None:
    tar.members.clear()  # type: ignore[attr-defined]  # tarfile caches every member, even on a stream.


def iter_entries(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield each entry's name and content, without extracting anything to the file system."""
    with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        while entry := tar.next():
            components = entry.name.replace("\\", "/").split("/")
            content = tar.extractfile(entry) if entry.isreg() else None
            if content is None or {"", ".", ".."} & set(components):
                raise DataError(f"{path} is not a PropFlow backup: it holds a link, a directory or an unsafe path.")
            yield entry.name, content
            _clear_member_cache(tar)
        _read_to_end(stream)


def _read_to_end(stream: gzip.GzipFile) -> None:
    """Make gzip verify the CRC-32 and length in the trailer, which cover every decompressed byte."""
    while stream.read(2**20):
        pass


def validate_archive(path: Path) -> Manifest:
    """Return the manifest, or raise `DataError`. The checksum is verified before any content is interpreted."""
    foreign_error = DataError(f"{path} is not a PropFlow backup.")
    manifest = None
    try:
        with gzip.open(path) as stream:
            _read_to_end(stream)
        for name, content in iter_entries(path):
            if manifest is None:
                if name != MANIFEST_NAME:
                    raise foreign_error
                manifest = Manifest.model_validate_json(content.read(MAX_MANIFEST_BYTES))
                if manifest.format > FORMAT_VERSION:
                    raise build_newer_release_error(manifest)
            elif not name.startswith((ROWS_PREFIX, MEDIA_PREFIX)):
                raise foreign_error
    except ValidationError:
        raise foreign_error from None
    except tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError:
        raise DataError(f"{path} is damaged or truncated, or is not a PropFlow backup.") from None
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    if manifest is None:
        raise foreign_error
    return manifest


def build_newer_release_error(manifest: Manifest) -> DataError:
    return DataError(f"A newer PropFlow ({manifest.release}) made this backup. Upgrade, then restore it.")
