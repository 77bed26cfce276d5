"""Word lists and regular expression fragments, as TOML files."""

from collections.abc import Iterable
from pathlib import Path

DATA_DIRECTORY = Path(__file__).parent


def build_alternation(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(patterns)})"
