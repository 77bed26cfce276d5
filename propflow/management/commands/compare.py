from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from propflow.evals.command import (
    EvaluationCommand,
    add_export_arguments,
    export_stored_conversations,
    is_database_ready,
    parse_positive_int,
    require_database,
    require_writable_path,
    write_private_file,
)
from propflow.evals.comparison import Comparison
from propflow.evals.engines import create_engine
from propflow.evals.models import Finding, Report
from propflow.evals.scenarios import CORPUS, PORTFOLIO, read_scenarios
from propflow.evals.suites import Suite, load_correction_suites, read_evaluation_portfolio
from propflow.evals.variants import RunResult, Variant, read_run

VARIANT_NAMES = ("baseline", "candidate")


class Command(EvaluationCommand):
    help = "Replay conversations on a baseline and a candidate. Exits 0 if the gate passes, 3 while it awaits review."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "files", nargs="*", type=Path, metavar="SCENARIOS.jsonl", help="default: the bundled corpus"
        )
        parser.add_argument("--portfolio", type=Path, help="for those files (default: the bundled example)")
        parser.add_argument("--stored", action="store_true", help="replay the database's conversations instead")
        add_export_arguments(parser)
        for side in VARIANT_NAMES:
            what = "local, claude, a model's id, or a saved run's .json file (default: the engine in use)"
            parser.add_argument(f"--{side}", metavar="WHAT", help=what)
            parser.add_argument(f"--{side}-knowledge", type=Path, metavar="FILE", help="changes to what is on file")
        parser.add_argument("--save-run", type=Path, metavar="FILE.json", help="keep the candidate's run as a baseline")
        parser.add_argument("--allow-rewording", action="store_true", help="send reworded replies to a reviewer")
        parser.add_argument(
            "--gate", type=parse_positive_int, metavar="REPORT", help="only ask a stored report's gate again"
        )
        super().add_arguments(parser)

    def evaluate(self, options: dict[str, Any]) -> tuple[Report, Sequence[Finding]]:
        if options["gate"]:
            return _load_report(options["gate"])
        if save_to := options["save_run"]:
            if save_to.suffix != ".json":
                raise CommandError("A saved run's name ends in .json, which is how it is told from a model's.")
            require_writable_path(save_to)
        sides = [_resolve_variant(options[side], options[f"{side}_knowledge"]) for side in VARIANT_NAMES]
        corrections = load_correction_suites() if is_database_ready() else []
        comparison = Comparison(
            _build_suite(options), corrections, options["repeats"], self.report_progress, options["allow_rewording"]
        )
        baseline, candidate = comparison.run(*sides)
        if save_to:
            write_private_file(save_to, candidate.model_dump_json())
        return comparison.build_report(baseline, candidate)


def _load_report(number: int) -> tuple[Report, Sequence[Finding]]:
    require_database()
    if report := Report.objects.filter(pk=number).first():
        return report, list(report.findings.select_related("reviewed_by"))
    raise CommandError(f"There is no report {number}.")


def _resolve_variant(what: str | None, knowledge: Path | None) -> Variant | RunResult:
    if not (what and what.endswith(".json")):
        return Variant(create_engine(what, guard=settings.FIGURE_GUARD), knowledge)
    if knowledge:
        raise CommandError("A saved run has already happened, so it cannot take a knowledge file.")
    return read_run(Path(what))


def _build_suite(options: dict[str, Any]) -> Suite:
    files, portfolio = options["files"], options["portfolio"]
    if options["stored"] and (files or portfolio):
        raise CommandError("Give either --stored or scenario files.")
    if options["stored"]:
        return Suite(*export_stored_conversations(options))
    if options["property"] or options["days"]:
        raise CommandError("--property and --days go with --stored.")
    if not (scenarios := read_scenarios(files or [CORPUS])):
        raise CommandError("Those files hold no scenarios.")
    is_bundled = not (files or portfolio or options["baseline_knowledge"] or options["candidate_knowledge"])
    return Suite(read_evaluation_portfolio(portfolio or PORTFOLIO), scenarios, private=not is_bundled)
