"""Extraction of amounts, percentages and day counts, in digits or words."""

import re
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from functools import cache
from pathlib import Path

from text_to_num import alpha2digit

from conversations.normalization import normalize_text
from knowledge.data_files import load_toml

DATA_DIRECTORY = Path(__file__).parent / "data"
NUMBER = re.compile(r"([$€£] ?|\busd ?)?(?<!\d)(\d{1,3}(?:[.,]\d{3})+(?!\d)|\d+)(?:[.,](\d+))?(k\b| 1000?\b)?")
CONTEXT_LENGTH = 60  # Characters of context examined on each side of a number.
MIN_UNITLESS_VALUE = 10  # Below this, a number with no unit is a count: "one of the two".


class FigureKind(StrEnum):
    DOLLARS = "dollars"
    PERCENT = "percent"
    DAYS = "days"
    RENTS = "rents"  # Months of rent.
    BARE = "bare"  # No unit, so it may be a price.
    HARMLESS = "harmless"


@dataclass(frozen=True)
class Figure:
    kind: FigureKind
    value: Decimal
    before: str  # The normalized text on either side.
    after: str


@cache
def compile_figure_pattern(name: str) -> re.Pattern[str]:
    return re.compile(load_toml(DATA_DIRECTORY, "figures")[name])


def normalize_numbers(text: str) -> str:
    normalized = normalize_text(text.replace("*", ""))
    for pattern, replacement in load_toml(DATA_DIRECTORY, "figures")["respell"]:
        normalized = re.sub(pattern, replacement, normalized)
    # "Once" is Spanish for eleven only before a unit.
    normalized = re.sub(r"\bonce\b(?! (?:dolares|dias|noches|semanas|meses|%))", "1 time", normalized)
    for language in ("en", "es"):
        normalized = alpha2digit(normalized, language, threshold=0)
    return re.sub(rf"(?<=\d){load_toml(DATA_DIRECTORY, 'figures')['half']}", ".5", normalized)


def extract_figures(text: str) -> list[Figure]:
    normalized = normalize_numbers(text)
    figures = []
    for number in NUMBER.finditer(normalized):
        currency, whole, fraction, scale = number.groups()
        value = Decimal(f"{re.sub('[.,]', '', whole)}.{fraction or 0}") * int((scale or "1").replace("k", "1000"))
        before = normalized[max(0, number.start() - CONTEXT_LENGTH) : number.start()]
        after = normalized[number.end() : number.end() + CONTEXT_LENGTH]
        kind, factor = (FigureKind.DOLLARS, Decimal(1)) if currency else _classify_figure(value, before, after)
        figures.append(Figure(kind, value * factor, before, after))
    return figures


def _classify_figure(value: Decimal, before: str, after: str) -> tuple[FigureKind, Decimal]:
    # The first number of "3 to 5 days" takes the unit of the second.
    unit = re.sub(rf"^{load_toml(DATA_DIRECTORY, 'figures')['between']}\d[\d.,]*", "", after).lstrip()
    for kind, factor, pattern in load_toml(DATA_DIRECTORY, "figures")["units"]:
        if re.match(pattern, unit):
            return FigureKind(kind), Decimal(factor)
    if compile_figure_pattern("harmless_after").match(unit) or compile_figure_pattern("harmless_before").search(before):
        return FigureKind.HARMLESS, Decimal(1)
    if compile_figure_pattern("price_before").search(before):
        return FigureKind.DOLLARS, Decimal(1)
    return FigureKind.BARE if value >= MIN_UNITLESS_VALUE else FigureKind.HARMLESS, Decimal(1)
