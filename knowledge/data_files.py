"""The loader for TOML files that ship with the source."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def load_toml(directory: Path, name: str) -> dict[str, Any]:
    """Parse `directory/name.toml` once. Callers share the result and must not modify it."""
    return tomllib.loads((directory / f"{name}.toml").read_text(encoding="utf-8"))
