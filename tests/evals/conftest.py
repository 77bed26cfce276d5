import io
import json
from dataclasses import dataclass

import pytest
from django.core.management import CommandError, call_command

from propflow.evals import leasing_checks, variants
from tests.dashboard.fixtures import juniper, make_user, other_property, sign_in  # noqa: F401


@dataclass
class CommandResult:
    status: int
    report: dict
    stderr: str

    @property
    def kinds(self):
        return [finding["kind"] for finding in self.report["findings"]]


@pytest.fixture
def run(db):
    """Run an evaluation command with --json."""

    def run(*arguments):
        out, err, status = io.StringIO(), io.StringIO(), 0
        try:
            call_command(*map(str, arguments), "--json", stdout=out, stderr=err)
        except CommandError as error:
            if not out.getvalue():
                raise
            status = error.returncode
        return CommandResult(status, json.loads(out.getvalue()), err.getvalue())

    return run


@pytest.fixture
def limit_leasing_checks(monkeypatch):
    """Restrict the leasing checks to the given names (none by default), to keep comparisons fast."""

    def select_checks(*names):
        monkeypatch.setattr(
            variants,
            "load_leasing_checks",
            lambda: [each for each in leasing_checks.load_leasing_checks() if each.name in names],
        )

    select_checks()
    return select_checks
