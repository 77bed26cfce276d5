"""Run scenarios on one engine and grade each step."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from dispatch.models import Reason
from dispatch.reasoners.choose import using
from dispatch.reasoners.claude.prompt import BUDGET_TOKENS
from knowledge.facts import Knowledge, load_knowledge
from knowledge.portfolio.models import Property, Role
from propflow.evals.engines import Engine, MeteredReasoner
from propflow.evals.grading import list_unmet_expectations
from propflow.evals.invariants import find_invariant_violations
from propflow.evals.replay import StepResult, replay_scenario
from propflow.evals.scenarios import ActionStep, MessageStep, Scenario

PROGRESS_INTERVAL = 50
GradingCallback = Callable[[StepResult, Knowledge], None]


class Runner:
    """Runs scenarios on one engine and accumulates usage."""

    def __init__(
        self,
        engine: Engine,
        planned: Sequence[Scenario] = (),
        report_progress: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.name = engine.name
        self.meter = MeteredReasoner(engine.reasoner)
        self.report_progress = report_progress
        self.planned, self.completed_count = len(planned), 0
        self.progress_interval = PROGRESS_INTERVAL // 10 if engine.is_billed else PROGRESS_INTERVAL
        self.turns = self.calls = self.errors = 0
        self.tokens: Counter[str] = Counter()
        self.cost = 0.0

    def run_scenario(self, scenario: Scenario, extra_grader: GradingCallback | None = None) -> list[StepResult]:
        """Return the replay results, extended with `said`, `property`, `wrong`, `unmet`, `broken` and usage metrics."""
        sender_texts: list[str] = []
        order_numbers: list[int] = []
        slugs = [step.to for step in scenario.steps if isinstance(step, MessageStep)][:1]

        def grade_step(step: MessageStep | ActionStep, line: StepResult) -> None:
            line |= self.meter.flush_metrics()
            if any(routing["reason"] == Reason.FAIL_OPEN for routing in line["routings"]):
                line["error"] = line["error"] or "a lane crashed"
            if isinstance(step, MessageStep):
                sender_texts.append(f"{step.subject}\n{step.body}".strip())
                slugs.append(step.to)
            order_numbers.extend(order["number"] for order in line["created"])
            line["said"] = (
                sender_texts[-1] if isinstance(step, MessageStep) else f"(Staff: {step.do.replace('_', ' ')})"
            )
            line |= _grade_blocks(step, line, order_numbers[-1] if order_numbers else None)
            line["property"], line["broken"] = slugs[-1] if slugs else "", []
            if property := Property.objects.filter(slug=line["property"]).first():
                knowledge = load_knowledge(property)
                line["broken"] = list(find_invariant_violations(line, sender_texts, property, knowledge))
                if extra_grader:
                    extra_grader(line, knowledge)
            self._record_usage(line)

        with using(self.meter):
            lines = replay_scenario(scenario, grade_step)
        self.completed_count += 1
        if self.completed_count % self.progress_interval == 0 or self.completed_count == self.planned:
            self.report_progress(
                f"{self.name}: {self.completed_count} of {self.planned} scenarios, ${self.cost:.2f} so far"
            )
        return lines

    def _record_usage(self, line: StepResult) -> None:
        self.turns += line["persona"] is not None
        self.calls += line["model_calls"]
        self.errors += bool(line["error"])
        self.tokens.update(line["tokens"])
        self.cost += line["cost"]

    def get_usage(self) -> dict[str, Any]:
        counts = {"turns": self.turns, "calls": self.calls, "errors": self.errors}
        return {"engine": self.name, **counts, "tokens": dict(self.tokens), "cost": round(self.cost, 4)}


def _grade_blocks(step: MessageStep | ActionStep, line: StepResult, newest_order: int | None) -> dict[str, list[str]]:
    """Return `wrong`, the failures of `step.require`, and `unmet`, the failures of `require` and `expect`."""
    staff_keys = set(filter(None, Role.objects.filter(kind__in=Role.STAFF_KINDS).values_list("person__key", flat=True)))
    wrong, unhelpful = (
        [f"{prefix} {each}" for each in list_unmet_expectations(block, line, newest_order, staff_keys)]
        for prefix, block in (("Required", step.require), ("Expected", step.expect))
    )
    return {"wrong": wrong, "unmet": wrong + unhelpful}


def list_step_failures(line: StepResult) -> list[str]:
    return [*([f"The turn failed: {line['error']}"] if line["error"] else []), *line["unmet"], *line["broken"]]


def format_usage_estimate(engine: Engine, planned: Sequence[Scenario]) -> str:
    """Return the request estimate that is printed before a billed run."""
    messages = sum(isinstance(step, MessageStep) for scenario in planned for step in scenario.steps)
    return (
        f"{engine.name}: {messages:,} messages, so about {messages:,} billed requests of up to {BUDGET_TOKENS:,} input "
        "tokens each, and one more for each tool round."
    )
