"""Writes a consistent snapshot of the database, and its media files, into one archive."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import count
from pathlib import Path

from django.core.files.storage import default_storage
from django.db import connection, models
from django.utils import timezone

from conversations.channels.email.adapter import ATTACHMENT_PREFIX
from propflow.data import DataError, archive, tables

BEGIN_SNAPSHOT_SQL = {"sqlite": "BEGIN DEFERRED", "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"}


@dataclass
class BackupSummary:
    rows: int = 0
    files: int = 0
    missing: list[str] = field(default_factory=list)  # Files that a row references but are not in storage.


def create_backup(path: Path) -> BackupSummary:
    summary, batch_numbers = BackupSummary(), count(1)
    with archive.open_archive_writer(path) as writer, tempfile.TemporaryFile("w+", encoding="utf-8") as file_names:
        with _open_snapshot():
            included = {
                name: table
                for name, table in tables.get_current_tables().items()
                if table._meta.app_label not in tables.TRANSIENT_APPS
            }
            if "conversations_photo" not in included:
                raise DataError("There is nothing to back up here. Check PROPFLOW_DATA and DATABASE_URL.")
            writer.add(archive.MANIFEST_NAME, _build_manifest(included).model_dump_json(indent=2).encode())
            # Copied first, because a worker deletes each mail attachment after converting it to a photo.
            pending = included["conversations_photo"]._base_manager.filter(status="pending")
            attachments = pending.filter(reference__startswith=ATTACHMENT_PREFIX).values_list("reference", flat=True)
            _add_files(writer, list(attachments), summary)
            for name, table in included.items():
                for rows, batch in tables.iter_row_batches(table):
                    writer.add(f"{archive.ROWS_PREFIX}{name}/{next(batch_numbers)}.jsonl", batch)
                    summary.rows += rows
                file_names.writelines(f"{each}\n" for each in _iter_file_names(table))
        # Stored files are immutable, so they are copied after the snapshot is released.
        file_names.seek(0)
        _add_files(writer, (line.rstrip("\n") for line in file_names), summary)
    return summary


@contextmanager
def _open_snapshot() -> Iterator[None]:
    """Open a read transaction. On SQLite, `atomic` would take the write lock and block every webhook."""
    with connection.cursor() as cursor:
        cursor.execute(BEGIN_SNAPSHOT_SQL[connection.vendor])
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _build_manifest(included: dict[str, tables.Table]) -> archive.Manifest:
    return archive.Manifest(
        format=archive.FORMAT_VERSION,
        release=version("propflow"),
        created_at=timezone.now(),
        migrations=tables.list_applied_migrations(),
        last_ids={name: tables.get_sequence_value(table) for name, table in included.items()},
    )


def _iter_file_names(table: tables.Table) -> Iterator[str]:
    for column in table._meta.concrete_fields:
        if isinstance(column, models.FileField):
            yield from filter(None, table._base_manager.values_list(column.name, flat=True).iterator())


def _add_files(writer: archive.ArchiveWriter, names: Iterable[str], summary: BackupSummary) -> None:
    for name in names:
        try:
            with default_storage.open(name) as file:
                content = file.read()
        except FileNotFoundError:
            summary.missing.append(name)
        else:
            writer.add(archive.MEDIA_PREFIX + name, content)
            summary.files += 1
