from typing import Any

from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError, CommandParser

from knowledge.portfolio.loading import PortfolioError, load_portfolio


class Command(BaseCommand):
    help = "Load properties, fees, policies, units and people from a JSON file. Safe to run again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="a portfolio file, as docs/knowledge.md describes")

    def handle(self, *args: Any, **options: Any) -> None:
        call_command("migrate", verbosity=0)  # This may be the first command of a new install.
        try:
            loaded = load_portfolio(options["file"])
        except PortfolioError as error:
            raise CommandError(f"{error} Nothing was loaded.") from None
        self.stdout.write(f"Loaded. Properties: {loaded.properties}, units: {loaded.units}, people: {loaded.people}.")
