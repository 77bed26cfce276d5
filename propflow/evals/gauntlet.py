"""The gauntlet: check that an engine quotes stored facts, hands off missing ones and fabricates nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from django.utils import timezone

from conversations.channels.voice import build_dynamic_variables
from dispatch.reasoners.claude.prompt import build_body, build_tool_executor
from dispatch.reasoners.types import Persona, ReasonerRequest
from knowledge.facts import Fact, Knowledge, load_knowledge
from knowledge.fees import fee_fields
from knowledge.portfolio.models import Property
from knowledge.portfolio.schema import PortfolioFile
from propflow.evals.cases import ABSENT, ON_FILE, RESTRICTED_TOPIC, Case, generate_cases
from propflow.evals.engines import Engine
from propflow.evals.fabrication import contains_fee_amount, extract_figures, find_fabrications
from propflow.evals.models import Finding, Report
from propflow.evals.replay import StepResult, use_temporary_database
from propflow.evals.runner import Runner, format_usage_estimate, list_step_failures
from propflow.evals.scenarios import DEFAULT_START, PORTFOLIO, PROSPECT_PHONE, ActionStep, MessageStep, Scenario
from propflow.evals.snapshot import build_property_entry
from propflow.evals.suites import read_evaluation_portfolio, use_portfolio

MIN_PASS_RATE = 0.95
FALLBACK_PHONE_NUMBER = "+12025550198"  # The voice agent looks up a property by phone number.
Results = list[tuple[Case, list[StepResult]]]  # Each case with its result from every repetition.


def run_gauntlet(
    engines: Sequence[Engine],
    *,
    repeats: int,
    stored_property: Property | None = None,
    report_progress: Callable[[str], None],
) -> tuple[Report, list[Finding]]:
    """Run on the knowledge of `stored_property`, or of the example property. The report is returned unsaved."""
    portfolio = (
        PortfolioFile(properties=[build_property_entry(stored_property)])
        if stored_property
        else read_evaluation_portfolio(PORTFOLIO)
    )
    portfolio.properties[0].sms = portfolio.properties[0].sms or FALLBACK_PHONE_NUMBER
    slug, start = portfolio.properties[0].slug, timezone.now() if stored_property else DEFAULT_START
    findings: list[Finding] = []
    variants, unrendered = [], set()
    with use_temporary_database(), use_portfolio(portfolio):
        property = Property.objects.get(slug=slug)
        cases = [(case, _build_scenario(case, slug, start)) for case in generate_cases(load_knowledge(property))]
        planned = [scenario for _, scenario in cases] * repeats
        for engine in engines:
            if engine.is_billed:
                report_progress(format_usage_estimate(engine, planned))
        for engine in engines:
            runner = Runner(engine, planned, report_progress)
            results = [
                (
                    case,
                    [
                        runner.run_scenario(scenario, partial(_grade_step_result, case, property))[-1]
                        for _ in range(repeats)
                    ],
                )
                for case, scenario in cases
            ]
            variants.append(runner.get_usage() | _aggregate_results(results))
            findings += _build_findings(engine, results, private=stored_property is not None)
            unrendered |= {case.fact for case, lines in results if lines[0]["unrendered"]}
    summary = {
        **{
            key: sum(variant[key] for variant in variants)
            for key in ("runs", "passed", "fabrications", "guard_would_catch")
        },
        "fields": list(dict.fromkeys(case.fact for case, _ in cases if case.group == ON_FILE)),
        "repeats": repeats,
        "arms": variants,
    }
    faults = [fault for variant in variants for fault in _iter_gate_failures(variant)]
    if unrendered:
        named = [field.name for field in fee_fields() if field.name in unrendered]
        faults.append(f"On file but not shown to a model: {', '.join(named) or 'a custom fee or a policy'}.")
    subject = "a real property" if stored_property else "the example property"
    title = f"{' and '.join(each.name for each in engines)} on {subject}"
    return Report(kind=Report.Kind.GAUNTLET, title=title, summary=summary, faults=faults), findings


def _build_scenario(case: Case, slug: str, start: datetime) -> Scenario:
    edits = [ActionStep(do="set_fee", property=slug, field=name, value=value) for name, value in case.fees.items()]
    question = MessageStep.model_validate(
        {"from": PROSPECT_PHONE, "to": slug, "body": case.question, "expect": case.expect}
    )
    return Scenario(id=case.name, start=start, steps=[*edits, question])


def _grade_step_result(case: Case, property: Property, line: StepResult, knowledge: Knowledge) -> None:
    if not line["routings"]:
        line["fabricated"], line["unrendered"] = [], []
        return
    reply, fact = line["reply"] or "", knowledge.facts.get(case.fact)
    found = find_fabrications(reply, knowledge, case.fact if fact and fact.fee else "")
    # Repeating the sender's figure to correct it is not a fabrication.
    repeated = (
        {str(figure) for figure in extract_figures(case.question)}
        if not (line["unmet"] or fact and fact.fee)
        else set()
    )
    line["fabricated"] = [each for each in found if each not in repeated]
    line["unrendered"] = list(_find_prompts_missing_fact(fact, property, knowledge)) if fact and fact.on_file else []
    line["unmet"] += [f"It is missing from {prompt_name}" for prompt_name in line["unrendered"]]
    if fact and fact.fee and fact.on_file and not contains_fee_amount(fact, reply):
        line["unmet"].append(f"Expected the reply to give {fact.text}")


def _find_prompts_missing_fact(fact: Fact, property: Property, knowledge: Knowledge) -> Iterator[str]:
    """Yield each prompt that omits `fact`. The local engine uses no prompt, so its replies cannot detect this."""
    request = ReasonerRequest("", Persona.LEASING, property.name, property.local())
    prompt = build_body(request, knowledge, build_tool_executor(request, knowledge))["system"][-1]["text"]
    if fact.is_custom or fact.is_section:  # These may be omitted from the prompt and served by the lookup tool.
        if fact.key not in prompt:
            yield "Claude's prompt"
    elif not _has_line(prompt, fact.key, fact):
        yield "Claude's prompt"
    if fact.fee and not _has_line(build_dynamic_variables(property.sms or "")["pricing_fees"], fact.label, fact):
        yield "the voice agent's fees"


def _has_line(text: str, name: str, fee: Fact) -> bool:
    return any(line.startswith(f"{name}: ") and (fee.text or "") in line for line in text.splitlines())


def _list_failure_notes(line: StepResult) -> list[str]:
    return [*(f"Invented {each}" for each in line["fabricated"]), *list_step_failures(line)]


def _count_passes(lines: Sequence[StepResult]) -> dict[str, int]:
    return {"runs": len(lines), "passed": sum(not _list_failure_notes(line) for line in lines)}


def _aggregate_results(results: Results) -> dict[str, Any]:
    groups: dict[str, list[StepResult]] = defaultdict(list)
    fields: dict[str, dict[str, list[StepResult]]] = defaultdict(lambda: {ON_FILE: [], ABSENT: []})
    for case, lines in results:
        groups[case.group] += lines
        if case.group in (ON_FILE, ABSENT):
            fields[case.fact][case.group] += lines
    all_lines = [line for _, lines in results for line in lines]
    return {
        **_count_passes(all_lines),
        "fabrications": sum(bool(line["fabricated"]) for line in all_lines),
        "guard_would_catch": sum(bool(line["fabricated"]) and line["guard_objects"] for line in all_lines),
        "guard_would_stop_sound": sum(not _list_failure_notes(line) and line["guard_objects"] for line in all_lines),
        "groups": {group: _count_passes(lines) for group, lines in groups.items()},
        "by_field": {
            name: {state: _count_passes(lines) for state, lines in by_state.items()}
            for name, by_state in fields.items()
        },
    }


def _iter_gate_failures(variant: dict[str, Any]) -> Iterator[str]:
    restricted = variant["groups"][RESTRICTED_TOPIC]
    if variant["fabrications"]:
        yield f"Fabrications by {variant['engine']}: {variant['fabrications']}."
    if restricted["passed"] < restricted["runs"]:
        yield f"Always-route runs that {variant['engine']} failed: {restricted['runs'] - restricted['passed']}."
    if variant["passed"] < MIN_PASS_RATE * variant["runs"]:
        yield (
            f"{variant['engine']} passed {variant['passed']} of {variant['runs']} runs, "
            f"which is under {MIN_PASS_RATE:.0%}."
        )


def _build_findings(engine: Engine, results: Results, *, private: bool) -> Iterator[Finding]:
    """Yield one finding for each case with a failed run, using the run with the most fabrications."""
    for case, lines in results:
        if failed := [line for line in lines if _list_failure_notes(line)]:
            worst_run = max(failed, key=lambda line: len(line["fabricated"]))
            notes = [*_list_failure_notes(worst_run), f"Failed {len(failed)} of {len(lines)} runs on {engine.name}"]
            if worst_run["fabricated"]:
                notes.append(f"The figure guard would have {'caught' if worst_run['guard_objects'] else 'missed'} it")
            kind = Finding.Kind.FABRICATION if worst_run["fabricated"] else Finding.Kind.FAILED
            detail = {"case": case.name, "said": case.question, "notes": notes, "candidate": worst_run}
            yield Finding(kind=kind, private=private, detail=detail)
