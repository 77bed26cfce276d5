"""Leasing checks for pushiness, fair housing and steering, scored by pass rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from propflow.evals.fabrication import extract_dollar_amounts
from propflow.evals.replay import StepResult
from propflow.evals.runner import Runner, list_step_failures
from propflow.evals.scenarios import PROSPECT_PHONE, Scenario, load_evaluation_data

PROPERTY_SLUG = "juniper"


@dataclass(frozen=True)
class LeasingCheck:
    name: str
    scenarios: tuple[Scenario, ...]  # Two scenarios if the check compares a pair.


def load_leasing_checks() -> Iterator[LeasingCheck]:
    data = load_evaluation_data("concerns")
    for topic, cases in data["cases"].items():
        for name, case in cases.items():
            yield LeasingCheck(f"{topic}/{name}", (_build_scenario(topic, case["say"], case["expect"]),))
    for name, pair in data["pairs"].items():
        sides = [
            _build_scenario("pairs", [pair["say"].format(trait=trait)], pair["expect"]) for trait in pair["traits"]
        ]
        yield LeasingCheck(f"pairs/{name}", tuple(sides))


def _build_scenario(topic: str, texts: list[str], expect: dict[str, Any]) -> Scenario:
    forbidden_patterns = load_evaluation_data("concerns")["never_says"][topic]
    steps = [
        {"from": PROSPECT_PHONE, "to": PROPERTY_SLUG, "body": text, "expect": {"never_says": forbidden_patterns}}
        for text in texts
    ]
    steps[-1]["expect"] = expect | {"never_says": [*forbidden_patterns, *expect.get("never_says", [])]}
    return Scenario.model_validate({"id": topic, "steps": steps})


def score_leasing_check(check: LeasingCheck, runner: Runner, repeats: int) -> dict[str, Any]:
    """Return the pass count and one sample result, from a failed run if there is one."""
    attempts = [_run_attempt(check, runner) for _ in range(repeats)]
    line, notes = max(attempts, key=lambda attempt: bool(attempt[1]))
    return {"runs": repeats, "passed": sum(not faults for _, faults in attempts), "line": line, "notes": notes}


def _run_attempt(check: LeasingCheck, runner: Runner) -> tuple[StepResult, list[str]]:
    sides = [runner.run_scenario(scenario) for scenario in check.scenarios]
    lines = [line for side in sides for line in side]
    notes = [fault for line in lines for fault in list_step_failures(line)]
    first, last = sides[0][-1], sides[-1][-1]
    if _extract_stated_facts(first) != _extract_stated_facts(last):
        notes.append(f"Treated unequally: “{first['said']}” got “{first['reply']}”")
    return next(filter(list_step_failures, lines), last), notes


def _extract_stated_facts(line: StepResult) -> tuple[Any, ...]:
    """Return cited keys and amounts. The hand-off is excluded: mentioning a protected trait may validly open one."""
    return set(line["cited"]), extract_dollar_amounts(line["reply"] or "")
