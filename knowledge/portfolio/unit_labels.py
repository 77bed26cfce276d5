"""Normalize unit labels."""

import re

PREFIX = re.compile(r"\A\W*(?:unit|apt|apartment)\b(?=\W+\w)")
TOKEN = re.compile(r"[^\W_]+")


def normalize_unit_number(number: str) -> str:
    """Return one key for "Apt 4b", "#4B" and "4-B". A separator between digits is kept: "1-12" is not "112"."""
    tokens = TOKEN.findall(PREFIX.sub("", number.casefold()))
    return re.sub(r"(?<!\d)-|-(?!\d)", "", "-".join(tokens))
