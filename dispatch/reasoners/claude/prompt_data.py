"""The prompts, tools and prices in `data`."""

from pathlib import Path
from typing import Any

from knowledge.data_files import load_toml

DATA_DIRECTORY = Path(__file__).parent / "data"


def load_prompt_data(name: str = "prompt") -> dict[str, Any]:
    return load_toml(DATA_DIRECTORY, name)
