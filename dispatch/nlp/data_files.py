"""The location of this package's TOML files."""

from pathlib import Path

DATA_DIRECTORY = Path(__file__).parent / "data"
