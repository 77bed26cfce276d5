from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from propflow.data.command import DataCommand
from propflow.data.restore import restore_backup


class Command(DataCommand):
    help = "Fill an empty install from a backup, whichever database and media storage it came from."
    on_failure = "Nothing was restored."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="an archive that `backup` wrote")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        contents = restore_backup(file)
        self.stdout.write(f"Restored. Rows: {contents.rows:,}, files: {contents.files:,}.")
