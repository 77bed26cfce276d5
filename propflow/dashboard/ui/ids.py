"""Parsing of ids that no form validates."""

import re


def parse_id(text: str) -> int | None:
    """Return `text` as an integer, or None unless it is 1 to 18 digits, which fits a bigint."""
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None
