"""Row serialization that is portable between SQLite and PostgreSQL.

Models are built from the applied migrations, not from the current code, so an older schema is read correctly.
"""

import json
from collections.abc import Collection, Iterator
from typing import IO, Any

from django.db import connection, models
from django.db.migrations.loader import MigrationLoader

from propflow.data import DataError

Table = type[models.Model]
Migration = tuple[str, str]
BATCH_SIZE = 500
TRANSIENT_APPS = ("sessions", "axes", "runtime")  # Sessions, login attempts and heartbeats are not backed up.


def list_applied_migrations() -> list[Migration]:
    return sorted(MigrationLoader(connection).applied_migrations)


def find_unknown_migrations(migrations: Collection[Migration]) -> set[Migration]:
    loader = MigrationLoader(None, replace_migrations=False)
    squashed = {each for migration in loader.disk_migrations.values() for each in migration.replaces}
    return set(migrations) - set(loader.disk_migrations) - squashed


def get_tables_for_migrations(migrations: Collection[Migration]) -> dict[str, Table]:
    loader = MigrationLoader(None)
    state = loader.project_state([each for each in migrations if each in loader.graph.nodes])
    return {table._meta.db_table: table for table in state.apps.get_models(include_auto_created=True)}


def get_current_tables() -> dict[str, Table]:
    migrations = list_applied_migrations()
    if find_unknown_migrations(migrations):
        raise DataError("A newer PropFlow has used this database. Run this command from that release.")
    return get_tables_for_migrations(migrations)


def _is_text(field: models.Field) -> bool:
    """Text columns are copied as stored, without the field's conversion."""
    return field.get_internal_type() in ("CharField", "TextField")


def iter_row_batches(table: Table) -> Iterator[tuple[int, bytes]]:
    """Yield (row count, JSON lines). The first line of each batch lists the column names."""
    fields = table._meta.concrete_fields
    texts = [(index, field) for index, field in enumerate(fields) if _is_text(field)]
    remaining = ordered = table._base_manager.order_by("pk").values_list("pk", *(field.attname for field in fields))
    while rows := list(remaining[:BATCH_SIZE]):
        lines = [json.dumps([field.column for field in fields])]
        for _, *values in rows:
            for index, field in texts:
                values[index] = field.get_prep_value(values[index])
            lines.append(json.dumps(values, default=str))
        yield len(rows), "\n".join(lines).encode()
        remaining = ordered.filter(pk__gt=rows[-1][0])


def insert_batch(table: Table, batch: IO[bytes]) -> int:
    """Insert with raw SQL, so that no default, `auto_now` or field conversion changes a value."""
    by_column = {field.column: field for field in table._meta.concrete_fields}
    columns, *rows = map(json.loads, batch)
    fields, database = [by_column[name] for name in columns], connection.cursor().db
    for index, field in enumerate(fields):
        if not _is_text(field):
            for row in rows:
                row[index] = field.get_db_prep_save(row[index], database)
    quote = connection.ops.quote_name
    names, placeholders = ", ".join(map(quote, columns)), ", ".join(["%s"] * len(columns))
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {quote(table._meta.db_table)} ({names}) VALUES ({placeholders})", rows)
    return len(rows)


def _execute_scalar(sql: str, *values: Any) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return next(iter(cursor.fetchone() or ()), None) if cursor.description else None


def get_sequence_value(table: Table) -> int:
    """Return the last allocated id. It can exceed the maximum id: deleted rows' ids must never be reused."""
    key, name = table._meta.auto_field, table._meta.db_table
    if key is None:
        return 0
    if connection.vendor == "sqlite":
        return _execute_scalar("SELECT seq FROM sqlite_sequence WHERE name = %s", name) or 0
    return _execute_scalar("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", name, key.column) or 0


def set_sequence_value(table: Table, last_id: int) -> None:
    key, name = table._meta.auto_field, table._meta.db_table
    if key is None or not last_id:
        return
    if connection.vendor == "sqlite":
        _execute_scalar("DELETE FROM sqlite_sequence WHERE name = %s", name)
        _execute_scalar("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", name, last_id)
    else:
        _execute_scalar("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", name, key.column, last_id)
