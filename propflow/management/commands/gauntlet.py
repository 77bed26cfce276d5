from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any

from django.core.management.base import CommandError

from propflow.evals.command import EvaluationCommand, get_stored_property
from propflow.evals.engines import CLAUDE, LOCAL, create_engine
from propflow.evals.gauntlet import run_gauntlet
from propflow.evals.models import Finding, Report


class Command(EvaluationCommand):
    help = "Ask about every fee, on file and absent, with the figure guard off. One fabrication fails it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--engine", choices=[LOCAL, CLAUDE], help="default: local, or claude with --model")
        parser.add_argument("--model", action="extend", nargs="+", help="Claude models to run side by side")
        parser.add_argument("--property", metavar="SLUG", help="use this property's file, not the bundled example")
        super().add_arguments(parser)

    def evaluate(self, options: dict[str, Any]) -> tuple[Report, Sequence[Finding]]:
        if options["model"] and options["engine"] == LOCAL:
            raise CommandError("--model chooses a Claude model, so it cannot go with --engine local.")
        names = dict.fromkeys(options["model"] or [options["engine"] or LOCAL])
        stored_property = get_stored_property(options["property"]) if options["property"] else None
        engines = [create_engine(name, guard=False) for name in names]
        return run_gauntlet(
            engines, repeats=options["repeats"], stored_property=stored_property, report_progress=self.report_progress
        )
