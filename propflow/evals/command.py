"""Base class and helpers for the evaluation commands."""

import json
from argparse import ArgumentParser, ArgumentTypeError
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError, connection
from django.urls import reverse
from django.utils import timezone

from conversations.models import Message
from knowledge.portfolio.models import Property
from knowledge.portfolio.schema import PortfolioFile
from propflow.evals.engines import EvaluationError
from propflow.evals.export import export_scenarios
from propflow.evals.models import Finding, Report
from propflow.evals.reports import evaluate_gate, save_report, serialize_report
from propflow.evals.scenarios import Scenario, ScenarioError
from propflow.runtime.schema import count_pending_migrations

MAX_PRINTED_FINDINGS = 20
PENDING_REVIEW_EXIT_CODE = 3  # argparse uses exit code 2.


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) < 10**5:
        raise ArgumentTypeError(f"“{text}” is not a whole number from 1 to 99,999")
    return int(text)


def is_database_ready() -> bool:
    """Return whether the database exists and is migrated, without creating a SQLite file."""
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return False
    try:
        return not count_pending_migrations()
    except DatabaseError:
        return False


def require_database() -> None:
    if not is_database_ready():
        raise CommandError("This needs PropFlow's database, which is missing or not migrated. Run `propflow migrate`.")


def get_stored_property(slug: str) -> Property:
    require_database()
    if property := Property.objects.filter(slug=slug).first():
        return property
    raise CommandError(f"No property has the slug “{slug}”.")


class EvaluationCommand(BaseCommand):
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--repeats", type=parse_positive_int, default=3, help="runs of each sampled case (default: 3)"
        )
        parser.add_argument("--json", action="store_true", help="print the report as one JSON object")

    def evaluate(self, options: dict[str, Any]) -> tuple[Report, Sequence[Finding]]:
        raise NotImplementedError

    def report_progress(self, text: str) -> None:
        self.stderr.write(text, style_func=str)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            report, findings = self.evaluate(options)
        except (EvaluationError, ScenarioError) as error:
            raise CommandError(error) from error
        if not report.pk and is_database_ready():
            save_report(report, findings)
        gate = evaluate_gate(report, Counter(finding.review for finding in findings))
        if options["json"]:
            self.stdout.write(json.dumps(serialize_report(report, gate, findings)))
        else:
            self._print_report(report, findings)
        if report.pk:
            self.report_progress(f"Report {report.pk}: {settings.PUBLIC_URL}{reverse('evaluation', args=[report.pk])}")
        else:
            self.report_progress("The report was not stored, because there is no migrated database.")
        if gate.state == "waiting":
            raise CommandError(f"The gate is waiting. {' '.join(gate.reasons)}", returncode=PENDING_REVIEW_EXIT_CODE)
        if gate.state == "failed":
            raise CommandError(f"The gate failed. {' '.join(gate.reasons)}")
        self.report_progress("The gate passed.")

    def _print_report(self, report: Report, findings: Sequence[Finding]) -> None:
        for finding in findings[:MAX_PRINTED_FINDINGS]:
            detail = finding.detail
            self.stdout.write(f"{finding.get_kind_display()}: {detail['case']}\n  said: {detail['said']!r}")
            for side in ("baseline", "candidate"):
                if detail.get(side):
                    self.stdout.write(f"  {side}: {detail[side]['reply']!r}")
            for note in detail["notes"]:
                self.stdout.write(f"  {note}")
        if len(findings) > MAX_PRINTED_FINDINGS:
            self.stdout.write(f"And {len(findings) - MAX_PRINTED_FINDINGS} more, which --json prints.")
        for variant in report.summary["arms"]:
            score = (
                "{passed} of {runs} runs passed, {fabrications} fabrications" if "runs" in variant else "{turns} turns"
            )
            usage = f"{variant['calls']} calls, {sum(variant['tokens'].values()):,} tokens, ${variant['cost']:.2f}"
            self.stdout.write(f"{variant['engine']}: {score.format(**variant)}, {usage}")


def add_export_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--property", metavar="SLUG", help="only this property's conversations")
    parser.add_argument("--days", type=parse_positive_int, help="only messages from the last so many days")


def export_stored_conversations(options: dict[str, Any]) -> tuple[PortfolioFile, list[Scenario]]:
    require_database()
    messages = Message.objects.all()
    if options["property"]:
        messages = messages.filter(conversation__property=get_stored_property(options["property"]))
    if options["days"]:
        messages = messages.filter(created_at__gte=timezone.now() - timedelta(days=options["days"]))
    portfolio, scenarios = export_scenarios(messages)
    if not scenarios:
        raise CommandError("There are no such conversations. Test traffic is left out.")
    return portfolio, scenarios


@contextmanager
def _prepare_output_path(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise CommandError(f"{path}: {error.strerror}.") from None


def require_writable_path(path: Path) -> None:
    """Raise CommandError if `path` is not writable, before a billed run starts. No file is created or modified."""
    with _prepare_output_path(path), path.open("a") if path.exists() else TemporaryFile(dir=path.parent):
        pass


def write_private_file(path: Path, text: str) -> None:
    """Create the file with mode 0600, because it contains message text."""
    with _prepare_output_path(path):
        path.touch(mode=0o600)
        path.write_text(text, encoding="utf-8")
