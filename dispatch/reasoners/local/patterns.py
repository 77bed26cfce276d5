"""The engine's regular expressions, which live in a data file."""

import re
from functools import cache
from pathlib import Path

from dispatch.nlp.data_files import read_data

DATA_DIRECTORY = Path(__file__).parent / "data"


@cache
def compile_engine_pattern(name: str) -> re.Pattern[str]:
    return re.compile(read_data("patterns", DATA_DIRECTORY)[name], re.IGNORECASE)
