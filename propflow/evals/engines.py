"""Evaluation engines and usage metering."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings

from dispatch.reasoners.choose import is_claude_configured
from dispatch.reasoners.claude.client import ClaudeError
from dispatch.reasoners.claude.engine import ClaudeReasoner
from dispatch.reasoners.guard import unsourced_figures
from dispatch.reasoners.local.engine import LocalReasoner
from dispatch.reasoners.types import Reasoner, ReasonerRequest, ReasonerResult, Usage

LOCAL, CLAUDE = "local", "claude"
MAX_CONSECUTIVE_OUTAGES = 3


class EvaluationError(Exception):
    """The evaluation cannot run with the given arguments or configuration."""


@dataclass(frozen=True)
class Engine:
    name: str  # "local", or a model's id.
    reasoner: Reasoner

    @property
    def is_billed(self) -> bool:
        return isinstance(self.reasoner, ClaudeReasoner)


def create_engine(name: str | None, *, guard: bool) -> Engine:
    """Create the engine `name`: "local", "claude", a model id, or None for the configured engine.

    Claude runs without fallback, so that the local engine's results are never attributed to it.
    """
    name = name or (CLAUDE if is_claude_configured() else LOCAL)
    if name == LOCAL:
        return Engine(LOCAL, LocalReasoner())
    if not settings.ANTHROPIC_API_KEY:
        raise EvaluationError(f"Running “{name}” needs ANTHROPIC_API_KEY. Without a key the only engine is “local”.")
    model = settings.CLAUDE_MODEL if name == CLAUDE else name
    return Engine(model, ClaudeReasoner(model, guard))


@dataclass
class MeteredReasoner:
    """A reasoner wrapper that records usage, errors and the figure guard's verdict."""

    reasoner: Reasoner
    usages: list[Usage] = field(default_factory=list)
    error: str = ""
    guard_rejected: bool = False
    consecutive_outages: int = 0

    def interpret(self, request: ReasonerRequest) -> ReasonerResult:
        try:
            result = self.reasoner.interpret(request)
        except ClaudeError as failure:
            self.usages += filter(None, [failure.usage])
            self.error, self.consecutive_outages = (
                failure.code,
                self.consecutive_outages + 1 if failure.is_outage else 0,
            )
            raise
        self.usages.append(result.usage)
        self.consecutive_outages = 0
        self.guard_rejected |= _is_rejected_by_guard(request, result)
        return result

    def flush_metrics(self) -> dict[str, Any]:
        """Return and reset the metrics. Raise EvaluationError after `MAX_CONSECUTIVE_OUTAGES` outages."""
        if self.consecutive_outages >= MAX_CONSECUTIVE_OUTAGES:
            raise EvaluationError(
                f"Claude failed {self.consecutive_outages} times in a row ({self.error}), so the run stopped."
            )
        tokens = sum((Counter(usage.tokens) for usage in self.usages), Counter[str]())
        cost = sum(usage.cost for usage in self.usages)
        metrics = {"tokens": dict(tokens), "cost": cost, "error": self.error, "guard_objects": self.guard_rejected}
        self.usages, self.error, self.guard_rejected = [], "", False
        return metrics


def _is_rejected_by_guard(request: ReasonerRequest, result: ReasonerResult) -> bool:
    if verdicts := [step["verdict"] for step in result.usage.steps if step["step"] == "guard"]:
        return verdicts[-1] != "passed"
    answer = result.answer
    return bool(answer and request.knowledge and unsourced_figures(answer.text, answer.cited, request.knowledge()))
