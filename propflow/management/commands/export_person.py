from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from propflow.data.archive import create_private_file
from propflow.data.command import DataCommand, add_subject_arguments, resolve_subject_option
from propflow.data.export import export_person


class Command(DataCommand):
    help = "Write everything held about one person or address into a ZIP file."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="a new file, such as export.zip")
        add_subject_arguments(parser)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        subject = resolve_subject_option(options)
        with create_private_file(file) as output:
            export_person(subject, output)
        self.stdout.write(f"Exported {subject} to {file}.")
