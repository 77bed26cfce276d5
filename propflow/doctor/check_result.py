"""The result of a health check."""

from dataclasses import dataclass, field

from django.db import models


class CheckState(models.TextChoices):
    """Ordered by increasing severity."""

    OFF = "off", "Not set up"
    OK = "ok", "Working"
    WARNING = "warning", "Needs a look"
    BROKEN = "broken"


@dataclass
class CheckResult:
    state: CheckState
    summary: str
    fixes: list[str] = field(default_factory=list)
    addresses: dict[str, str] = field(default_factory=dict)  # Webhook URLs to register with the provider, by label.

    def add_problem(self, state: CheckState, fix: str) -> None:
        self.state = max(self.state, state, key=list(CheckState).index)
        self.fixes.append(fix)
