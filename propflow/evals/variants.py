"""One side of a comparison: an engine with an optional knowledge file, or a saved run."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from knowledge.facts import Knowledge
from propflow.evals.engines import Engine, EvaluationError
from propflow.evals.fabrication import find_fabrications
from propflow.evals.leasing_checks import load_leasing_checks, score_leasing_check
from propflow.evals.replay import StepResult
from propflow.evals.runner import Runner
from propflow.evals.scenarios import PORTFOLIO, Scenario
from propflow.evals.suites import Suite, read_evaluation_portfolio, use_portfolio


class RunResult(BaseModel):
    name: str
    bill: dict[str, Any]
    # Keyed by scenario fingerprint, so that an edited scenario does not match its old results.
    lines: dict[str, list[StepResult]]
    concerns: dict[str, dict[str, Any]]


def compute_scenario_fingerprint(scenario: Scenario) -> str:
    return f"{scenario.id}#{hashlib.sha256(json.dumps(scenario.as_json(), sort_keys=True).encode()).hexdigest()[:12]}"


def read_run(path: Path) -> RunResult:
    try:
        run = RunResult.model_validate_json(path.read_bytes())
    except OSError as error:
        raise EvaluationError(f"{path}: {error.strerror}.") from None
    except ValidationError:
        raise EvaluationError(f"{path} is not a run that `compare --save-run` wrote.") from None
    return run.model_copy(update={"name": f"{run.name} (saved)"})


def list_planned_scenarios(suites: Sequence[Suite], repeats: int) -> list[Scenario]:
    sampled = [scenario for concern in load_leasing_checks() for scenario in concern.scenarios]
    return [scenario for suite in suites for scenario in suite.scenarios] + sampled * repeats


@dataclass(frozen=True)
class Variant:
    engine: Engine
    knowledge: Path | None = None

    def run(self, suites: Sequence[Suite], repeats: int, report_progress: Callable[[str], None]) -> RunResult:
        """Call inside `use_temporary_database`."""
        changes = read_evaluation_portfolio(self.knowledge) if self.knowledge else None
        runner = Runner(self.engine, list_planned_scenarios(suites, repeats), report_progress)
        lines: dict[str, list[StepResult]] = {}
        for suite in suites:
            with use_portfolio(suite.portfolio, changes):
                lines |= {
                    compute_scenario_fingerprint(scenario): runner.run_scenario(scenario, _add_grounding_fields)
                    for scenario in suite.scenarios
                }
        # Leasing checks expect the example portfolio's amounts, so `knowledge` is not applied.
        with use_portfolio(read_evaluation_portfolio(PORTFOLIO)):
            scores = {concern.name: score_leasing_check(concern, runner, repeats) for concern in load_leasing_checks()}
        name = self.engine.name + (f" with {self.knowledge.name}" if self.knowledge else "")
        return RunResult(name=name, bill=runner.get_usage(), lines=lines, concerns=scores)


def _add_grounding_fields(line: StepResult, knowledge: Knowledge) -> None:
    line["facts"] = {key: knowledge.facts[key].text for key in line["cited"] if key in knowledge.facts}
    line["fabricated"] = find_fabrications(line["reply"] or "", knowledge) if line["cited"] or line["broken"] else []
