"""Compiled regular expressions from `data/wording.toml`."""

import re
from functools import cache
from pathlib import Path

from knowledge.data_files import load_toml


@cache
def get_pattern(name: str) -> re.Pattern[str]:
    patterns = load_toml(Path(__file__).parent / "data", "wording")
    return re.compile(patterns[name], re.I)
