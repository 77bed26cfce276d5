"""Environment checks for the commands that each run one component."""

import os

from django.core.management.base import CommandError

VARIABLE_DESCRIPTIONS = {
    "REDIS_URL": "separate processes exchange jobs through Redis",
    "SECRET_KEY": "every web process must sign sessions with the same key",
    "PUBLIC_URL": "webhook signatures and links are made from it",
    "TEMPORAL_ADDRESS": "this worker needs a Temporal server",
}


def require_environment_variables(*names: str) -> None:
    if missing := [f"Set {name}: {VARIABLE_DESCRIPTIONS[name]}." for name in names if not os.environ.get(name)]:
        raise CommandError(" ".join([*missing, "To run everything in one process, use `serve`."]))
