import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from knowledge.portfolio.loading import PortfolioError, load_portfolio
from propflow.evals.replay import replay_scenario, use_temporary_database
from propflow.evals.scenarios import PORTFOLIO, ScenarioError, read_scenarios


class Command(BaseCommand):
    help = "Run scenarios through the real dispatcher on a scratch database, and print one JSON line per step."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="SCENARIOS.jsonl")
        parser.add_argument("--portfolio", type=Path, default=PORTFOLIO, help="default: the bundled example portfolio")

    def handle(self, *args: Any, files: list[Path], portfolio: Path, **options: Any) -> None:
        lines = []
        try:
            scenarios = read_scenarios(files)
            with use_temporary_database():
                load_portfolio(portfolio)
                for count, scenario in enumerate(scenarios, start=1):
                    lines += replay_scenario(scenario)
                    if count % 50 == 0 or count == len(scenarios):
                        self.stderr.write(f"Replayed {count} of {len(scenarios)} scenarios", style_func=str)
        except (ScenarioError, PortfolioError) as error:
            raise CommandError(error) from error
        # Printed at the end, so that an error in a later scenario leaves no partial output.
        for line in lines:
            self.stdout.write(json.dumps(line))
