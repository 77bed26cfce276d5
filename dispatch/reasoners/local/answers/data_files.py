"""Patterns and key sets from this package's TOML files."""

import re
from functools import cache
from pathlib import Path

from knowledge.data_files import load_toml

DATA_DIRECTORY = Path(__file__).parent / "data"


@cache
def compile_answer_pattern(name: str) -> re.Pattern[str]:
    return re.compile(load_toml(DATA_DIRECTORY, "patterns")[name], re.IGNORECASE)


@cache
def get_key_set(name: str) -> tuple[str, ...]:
    return tuple(load_toml(DATA_DIRECTORY, "topics")["sets"][name].split())


def parse_number_word(word: str) -> int:
    if word.isdigit():
        return int(word)
    return next(
        int(digits)
        for digits, names in load_toml(DATA_DIRECTORY, "patterns")["numbers"].items()
        if word in names.split()
    )
