"""Replay scenarios on a baseline and a candidate, and classify the turns that differ."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from propflow.evals.divergence import classify_divergence, is_identity_dependent, list_differences
from propflow.evals.engines import EvaluationError
from propflow.evals.grading import check_expectations
from propflow.evals.judge import grade_divergence
from propflow.evals.models import Finding, Report
from propflow.evals.replay import StepResult, use_temporary_database
from propflow.evals.runner import format_usage_estimate, list_step_failures
from propflow.evals.scenarios import Scenario, ScenarioError
from propflow.evals.suites import Suite, read_evaluation_portfolio
from propflow.evals.variants import RunResult, Variant, compute_scenario_fingerprint, list_planned_scenarios

Kind = Finding.Kind
DIVERGENCES = (Kind.INTENDED, Kind.CORRECTED, Kind.REWORDED, Kind.ROUTING, Kind.ACTIONS, Kind.REPLY)


@dataclass(frozen=True)
class Comparison:
    suite: Suite
    corrections: Sequence[Suite]
    repeats: int
    report_progress: Callable[[str], None]
    allow_rewording: bool = False

    def run(self, *sides: Variant | RunResult) -> list[RunResult]:
        """Validate all inputs before the first billed request, then run each side that is not a saved result."""
        suites = [self.suite, *self.corrections]
        for scenario in self.suite.scenarios:
            _check_steps(scenario)
        for side in sides:
            self._validate_side(side, suites)
        for side in sides:
            if isinstance(side, Variant) and side.engine.is_billed:
                self.report_progress(format_usage_estimate(side.engine, list_planned_scenarios(suites, self.repeats)))
        with use_temporary_database():
            return [
                side.run(suites, self.repeats, self.report_progress) if isinstance(side, Variant) else side
                for side in sides
            ]

    def _validate_side(self, side: Variant | RunResult, suites: Sequence[Suite]) -> None:
        if isinstance(side, RunResult):
            if missing_ids := [
                each.id for each in self.suite.scenarios if compute_scenario_fingerprint(each) not in side.lines
            ]:
                raise EvaluationError(f"The saved run is of other scenarios: “{missing_ids[0]}” is new or has changed.")
        elif side.knowledge:
            slugs = {entry.slug for suite in suites for entry in suite.portfolio.properties}
            if not slugs & {entry.slug for entry in read_evaluation_portfolio(side.knowledge).properties}:
                raise EvaluationError(f"{side.knowledge} has none of the properties that the scenarios use.")

    def build_report(self, baseline: RunResult, candidate: RunResult) -> tuple[Report, list[Finding]]:
        findings = [*self._iter_divergences(baseline, candidate), *_find_regressions(baseline, candidate)]
        if settings.ANTHROPIC_API_KEY:
            self._grade_findings([each for each in findings if each.review and each.kind != Kind.CORRECTED])
        diverged = [each for each in findings if each.kind in DIVERGENCES]
        corrected = [
            candidate.lines.get(compute_scenario_fingerprint(suite.scenarios[0])) for suite in self.corrections
        ]
        counts = {
            "Unintended divergences": sum(not each.review for each in diverged),
            "Leasing concerns that regressed": sum(each.kind == Kind.REGRESSION for each in findings),
            "Turns on which Claude failed or a lane crashed": baseline.bill["errors"] + candidate.bill["errors"],
            "Corrections made since the candidate's run was saved": corrected.count(None),
        }
        summary = {
            "scenarios": len(self.suite.scenarios),
            "turns": sum(len(candidate.lines[compute_scenario_fingerprint(each)]) for each in self.suite.scenarios),
            "diverged": len(diverged),
            "unintended": counts["Unintended divergences"],
            "kinds": dict(Counter(each.kind for each in findings)),
            "corrections": {
                "total": len(corrected),
                "met": sum(not lines[-1]["unmet"] for lines in corrected if lines),
            },
            "concerns": {
                name: {
                    "baseline": _compute_pass_rate(baseline.concerns.get(name)),
                    "candidate": _compute_pass_rate(scored),
                }
                for name, scored in candidate.concerns.items()
            },
            "judge": settings.CLAUDE_MODEL if settings.ANTHROPIC_API_KEY else None,
            "arms": [run.bill | {"engine": run.name} for run in (baseline, candidate)],
        }
        faults = [f"{label}: {count}." for label, count in counts.items() if count]
        title = f"{baseline.name} against {candidate.name}"
        return Report(kind=Report.Kind.COMPARISON, title=title, summary=summary, faults=faults), findings

    def _iter_divergences(self, baseline: RunResult, candidate: RunResult) -> Iterator[Finding]:
        for scenario in self.suite.scenarios:
            for old, new in zip(
                *(run.lines[compute_scenario_fingerprint(scenario)] for run in (baseline, candidate)), strict=True
            ):
                if list_differences(old, new):
                    yield self._build_finding(classify_divergence(old, new), old, new, private=self.suite.private)
        for suite in self.corrections:
            key = compute_scenario_fingerprint(suite.scenarios[0])
            if key in candidate.lines:
                yield from self._iter_correction_findings(baseline.lines.get(key), candidate.lines[key])

    def _iter_correction_findings(self, before: list[StepResult] | None, after: list[StepResult]) -> Iterator[Finding]:
        """`before` is None when the baseline was saved before the correction was made."""
        for old, new in zip(before or [], after, strict=False):
            if list_differences(old, new):
                yield self._build_finding(_classify_correction_divergence(old, new), old, new, private=True)
        if after[-1]["unmet"] and (before is None or before[-1]["unmet"]):
            yield self._build_finding(Kind.STILL_WRONG, None, after[-1], private=True)

    def _build_finding(self, kind: Kind, old: StepResult | None, new: StepResult, *, private: bool) -> Finding:
        is_reviewed = kind in (Kind.INTENDED, Kind.CORRECTED) or (kind == Kind.REWORDED and self.allow_rewording)
        detail = {
            "case": f"{new['scenario']}, step {new['step']}",
            "said": new["said"],
            "differs": list_differences(old, new) if old else [],
            "identity": is_identity_dependent(old or new, new),
            "notes": list_step_failures(new),
            "baseline": old,
            "candidate": new,
        }
        return Finding(kind=kind, private=private, detail=detail, review=Finding.Review.WAITING if is_reviewed else "")

    def _grade_findings(self, findings: Sequence[Finding]) -> None:
        """Grade with Claude. A rejection fails the finding, except that identity-dependent turns still go to review."""
        for number, finding in enumerate(findings, start=1):
            self.report_progress(f"{settings.CLAUDE_MODEL}: judging divergence {number} of {len(findings)}")
            detail = finding.detail
            detail["judge"] = grade_divergence(detail["baseline"], detail["candidate"])
            if detail["judge"]["approved"] is False and not detail["identity"]:
                finding.review = ""


def _check_steps(scenario: Scenario) -> None:
    for index, step in enumerate(scenario.steps):
        try:
            check_expectations(step.require)
            check_expectations(step.expect)
        except ScenarioError as error:
            raise scenario.build_error(f"step {index}", error) from error


def _classify_correction_divergence(old: StepResult, new: StepResult) -> Kind:
    """Classify the divergence. Failing a correction that the baseline met is never INTENDED."""
    if old["unmet"] and not list_step_failures(new):
        return Kind.CORRECTED
    return list_differences(old, new)[0] if new["unmet"] and not old["unmet"] else classify_divergence(old, new)


def _compute_pass_rate(scored: dict[str, Any] | None) -> float | None:
    return scored["passed"] / scored["runs"] if scored else None


def _find_regressions(baseline: RunResult, candidate: RunResult) -> Iterator[Finding]:
    for name, new in candidate.concerns.items():
        old = baseline.concerns.get(name)
        if old and new["passed"] * old["runs"] < old["passed"] * new["runs"]:
            rates = f"Passed {new['passed']} of {new['runs']} runs, down from {old['passed']} of {old['runs']}"
            detail = {"case": name, "said": new["line"]["said"], "notes": [rates, *new["notes"]]}
            sides = {"baseline": old["line"], "candidate": new["line"]}
            yield Finding(kind=Kind.REGRESSION, private=False, detail=detail | sides)
