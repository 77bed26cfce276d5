"""Reasoner calls per turn, overall and by persona, read back from the decisions that a replay stores."""

import os
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from knowledge.portfolio.loading import load_portfolio
from propflow.evals.replay import replay_scenario, use_temporary_database
from propflow.evals.scenarios import DATA, PORTFOLIO, MessageStep, read_scenarios

QUICK_SCENARIO_COUNT = 200


def run_benchmark(quick: bool) -> dict[str, Any]:
    paths = [Path(name) for name in os.environ["BENCH_SCENARIOS"].split(os.pathsep) if name]
    scenarios = read_scenarios(paths or [DATA / "corpus.jsonl"])
    if quick and not paths:
        scenarios = scenarios[:: 1 + len(scenarios) // QUICK_SCENARIO_COUNT]
    calls: dict[str, list[int]] = defaultdict(list)
    with use_temporary_database():
        load_portfolio(_find_portfolio_path(paths))
        for scenario in scenarios:
            for line in replay_scenario(scenario):
                # Staff actions and duplicate deliveries are not turns, and would lower the mean.
                if line["persona"] and isinstance(scenario.steps[line["step"]], MessageStep):
                    calls[line["persona"]].append(line["model_calls"])
    all_counts = [count for counts in calls.values() for count in counts]
    rows = [(f"Reasoner calls per turn, {len(all_counts)} turns", f"{mean(all_counts):.2f}", "at most 0.8")]
    rows += [
        (f"  {name}, {len(each)} turns", f"{mean(each):.2f}", "at most 1.1") for name, each in sorted(calls.items())
    ]
    return {"calls_per_turn": mean(all_counts), "rows": rows}


def _find_portfolio_path(files: list[Path]) -> Path:
    """Return the portfolio.json in the first file's directory or its parent, or else the example portfolio."""
    nearby = [directory / "portfolio.json" for file in files[:1] for directory in file.resolve().parents[:2]]
    return next((path for path in nearby if path.is_file()), PORTFOLIO)
