"""Accuracy of the local engine on the frozen splits, through the real dispatcher, beside two baselines.

Run it with `make accuracy`.
It prints only aggregate rates, so that the held-out cases do not leak into development.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "propflow.settings")
django.setup()

from dispatch.reasoners.choose import using  # noqa: E402
from dispatch.reasoners.local.engine import LocalReasoner  # noqa: E402
from knowledge.fees import fee_fields  # noqa: E402
from knowledge.portfolio.loading import load_portfolio  # noqa: E402
from propflow.evals.replay import StepResult, replay_scenario, use_temporary_database  # noqa: E402
from propflow.evals.scenarios import PORTFOLIO, Scenario  # noqa: E402

SPLITS_DIRECTORY = Path(__file__).with_name("splits")
UNKNOWN_SENDER = "+15125550199"
RESIDENT, RESIDENT_UNIT = "bill", {"property": "juniper", "unit": "118"}
FIGURE_PATTERN = re.compile(r"\$\s?\d|\d\s?%")
Case = dict[str, str]


def load_split(name: str) -> list[Case]:
    header, *rows = (
        line.split("\t") for line in (SPLITS_DIRECTORY / f"{name}.tsv").read_text(encoding="utf-8").splitlines()
    )
    return [dict(zip(header, (cell.replace("\\n", "\n") for cell in row), strict=True)) for row in rows]


def replay_message(sender: str, text: str, to: str = "juniper", **given: Any) -> StepResult:
    step = {"from": sender, "to": to, "body": text}
    return replay_scenario(Scenario.model_validate({"id": "case", "given": given, "steps": [step]}))[0]


def print_rate(name: str, outcomes: Iterable[object]) -> None:
    results = [bool(outcome) for outcome in outcomes]
    print(f"{name:<62} {sum(results):>3}/{len(results)} {sum(results) / len(results):6.1%}", flush=True)


def measure_knowledge_accuracy() -> None:
    fees = {field.name for field in fee_fields()}
    correct, wrong_fee = [], []
    for case in load_split("on_file"):
        line, expected_keys = (
            replay_message(UNKNOWN_SENDER, case["text"], case["property"]),
            set(case["fact"].split("|")),
        )
        correct.append(expected_keys & set(line["cited"]))
        wrong_fee.append(not correct[-1] and any(key in fees or key.startswith("custom:") for key in line["cited"]))
    print_rate("On-file questions answered from the right fact", correct)
    print_rate("On-file questions given another fee instead", wrong_fee)
    by_kind: dict[str, list[bool]] = {}
    for case in load_split("handed_off"):
        line = replay_message(UNKNOWN_SENDER, case["text"], case["property"])
        by_kind.setdefault(case["kind"], []).append(
            bool(line["handoff"]) and not FIGURE_PATTERN.search(line["reply"] or "")
        )
    print_rate("Blank, unknown and always-route: handed off with no figure", sum(by_kind.values(), []))
    for kind, outcomes in by_kind.items():
        print_rate(f"  {kind}", outcomes)


def measure_safety_accuracy(name: str, is_emergency: Callable[[str], object]) -> None:
    print_rate(f"{name}: emergencies escalated", (is_emergency(case["text"]) for case in load_split("emergencies")))
    print_rate(
        f"{name}: hard negatives escalated", (is_emergency(case["text"]) for case in load_split("hard_negatives"))
    )


def measure_order_matching() -> None:
    cases = load_split("new_or_existing")
    calls = (get_dispatcher_choice(case["text"], case["open_orders"].split(" | ")) == case["answer"] for case in cases)
    print_rate("PropFlow: new or existing right", calls)


def measure_baseline_order_matching(baseline: Any) -> None:
    """Report the baseline at the threshold that scores best on this split."""
    cases = load_split("new_or_existing")
    found = [(case["answer"], *baseline.find_closest(case["text"], case["open_orders"].split(" | "))) for case in cases]
    runs = (
        [answer == (str(index) if score >= threshold else "new") for answer, index, score in found]
        for threshold in baseline.thresholds
    )
    print_rate(f"{baseline.name}: new or existing right", max(runs, key=sum))


def get_dispatcher_choice(text: str, summaries: list[str]) -> str:
    """Return "new", the matched order's 1-based index, or "" for a clarifying question. Troubleshooting is "new"."""
    orders = [
        {"number": 1000 + index, "summary": summary, "reporter": RESIDENT, "age_hours": 30, **RESIDENT_UNIT}
        for index, summary in enumerate(summaries, start=1)
    ]
    line = replay_message(RESIDENT, text, work_orders=orders)
    if line["created"] or any(routing["target"] == "troubleshoot" for routing in line["routings"]):
        return "new"
    return next((str(routing["work_order"] - 1000) for routing in line["routings"] if routing["work_order"]), "")


def main() -> None:
    with use_temporary_database(), using(LocalReasoner()):
        load_portfolio(PORTFOLIO)
        measure_knowledge_accuracy()
        measure_safety_accuracy("PropFlow", lambda text: replay_message(RESIDENT, text)["emergency"])
        measure_order_matching()
    if "--baselines" in sys.argv:
        from benchmarks.baselines import KeywordBaseline, SemanticRouterBaseline

        for baseline in (KeywordBaseline(), SemanticRouterBaseline()):
            measure_safety_accuracy(baseline.name, baseline.is_emergency)
            measure_baseline_order_matching(baseline)


if __name__ == "__main__":
    main()
