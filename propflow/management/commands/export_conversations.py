import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from propflow.evals.command import add_export_arguments, export_stored_conversations, write_private_file


class Command(BaseCommand):
    help = "Write stored conversations as scenarios and a portfolio, with names, phones and emails replaced."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("output_directory", type=Path, help="gets scenarios.jsonl and portfolio.json")
        add_export_arguments(parser)

    def handle(self, *args: Any, output_directory: Path, **options: Any) -> None:
        scenarios_file, portfolio_file = output_directory / "scenarios.jsonl", output_directory / "portfolio.json"
        if scenarios_file.exists() or portfolio_file.exists():
            raise CommandError(
                f"{output_directory} already has a scenarios.jsonl or a portfolio.json. Choose another directory."
            )
        portfolio, scenarios = export_stored_conversations(options)
        write_private_file(portfolio_file, portfolio.model_dump_json(exclude_unset=True, indent=2) + "\n")
        write_private_file(scenarios_file, "".join(json.dumps(each.as_json()) + "\n" for each in scenarios))
        self.stdout.write(f"Wrote {len(scenarios)} scenarios to {scenarios_file}, to run with {portfolio_file}.")
