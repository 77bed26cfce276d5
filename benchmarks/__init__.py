"""`make bench` runs these. Each module in `runner.BENCHMARKS` has `run_benchmark(quick: bool) -> dict`.

Each runs in its own process, with Django set up on an empty, migrated PostgreSQL database and an empty Redis. The
optional "rows" key of its result holds table rows as (label, measured, goal). The other keys are metrics.
"""

import os

# Disable LangGraph's telemetry.
os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"
