from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from propflow.data.backup import create_backup
from propflow.data.command import DataCommand


class Command(DataCommand):
    help = "Write the database and its photos into one archive. The server may keep running."
    on_failure = "No backup was written."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="a new file, such as propflow.tar.gz")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        contents = create_backup(file)
        for name in contents.missing:
            self.stderr.write(f"Left out, because the media storage does not have it: {name}")
        self.stdout.write(f"Backed up to {file}. Rows: {contents.rows:,}, files: {contents.files:,}.")
