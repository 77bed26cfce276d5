"""Run the benchmarks on a throwaway PostgreSQL and Redis. Prints a table, then one JSON line of the headline ratios."""

import argparse
import importlib
import json
import multiprocessing
import os
import platform
import secrets
import signal
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import django
import redis
from django.core.management import call_command

from tests.fakes.services import NotInstalledError, Postgres, Redis

BENCHMARKS = ("calls", "webhook", "dispatching", "memory", "pages", "long_messages", "features")
FULL_RUN_BENCHMARKS = ("features",)
SUMMARY_METRICS = (
    "webhook_vs_floor",
    "dispatch_vs_langgraph",
    "dispatch_vs_langgraph_same_work",
    "slowest_page_growth",
)
# Variables removed from the environment, so that no real provider account is used.
EXTERNAL_SERVICE_PREFIXES = (
    "ANTHROPIC_",
    "TWILIO_",
    "TELEGRAM_",
    "ELEVENLABS_",
    "SES_",
    "AWS_",
    "MEDIA_",
    "TEMPORAL_",
    "EMAIL_",
)


def run_single_benchmark(name: str, quick: bool, environment: dict[str, str]) -> dict[str, Any]:
    for variable in [each for each in os.environ if each.startswith(EXTERNAL_SERVICE_PREFIXES)]:
        del os.environ[variable]
    os.environ.update(environment)
    django.setup()
    call_command("migrate", verbosity=0, skip_checks=True)
    return importlib.import_module(f"benchmarks.{name}").run_benchmark(quick)


def run_benchmarks(names: list[str], quick: bool, scenarios: list[Path]) -> dict[str, Any]:
    figures: dict[str, Any] = {"rows": []}
    with Postgres() as postgres, Redis() as broker, tempfile.TemporaryDirectory() as data:
        for name in names:
            started = time.monotonic()
            redis.Redis.from_url(broker.url).flushall()
            environment = {
                "DJANGO_SETTINGS_MODULE": "propflow.settings",
                "DATABASE_URL": postgres.create_database(name),
                "REDIS_URL": broker.url,
                "PROPFLOW_DATA": data,
                "PUBLIC_URL": "http://127.0.0.1",
                "SECRET_KEY": secrets.token_hex(),
                "AWS_EC2_METADATA_DISABLED": "true",
                "BENCH_SCENARIOS": os.pathsep.join(map(str, scenarios)),
            }
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                result = process.submit(run_single_benchmark, name, quick, environment).result()
            figures |= {**result, "rows": [*figures["rows"], *result.get("rows", [])]}
            # Print each result immediately, so that an interrupted run keeps its measurements.
            progress = [f"{what}: {measured}" for what, measured, _ in result.get("rows", [])]
            print(*progress, f"({name} took {time.monotonic() - started:.0f} s)", sep="\n", file=sys.stderr)
    return figures


def print_table(rows: list[tuple[str, str, str]]) -> None:
    rows = [("what", "measured", "goal"), ("---",) * 3, *rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)), "|")


def main() -> str | None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.runner", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="smaller runs, under five minutes in all")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--scenarios", nargs="+", type=Path, default=[], help="count reasoner calls over these files")
    options = parser.parse_args()
    if missing := [str(path) for path in options.scenarios if not path.is_file()]:
        parser.error(f"no such file: {', '.join(missing)}")
    names = options.only or [name for name in BENCHMARKS if not (options.quick and name in FULL_RUN_BENCHMARKS)]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Run cleanup on SIGTERM too.
    try:
        figures = run_benchmarks(list(dict.fromkeys(names)), options.quick, options.scenarios)
    except NotInstalledError as error:
        return str(error)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print_table(figures["rows"])
    print(json.dumps({name: round(figures[name], 3) for name in SUMMARY_METRICS if name in figures}))
    return None


if __name__ == "__main__":
    sys.exit(main())
