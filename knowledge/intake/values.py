"""Parse fee values from document text."""

import re

from django.core.exceptions import ValidationError
from text_to_num import alpha2digit

from knowledge.fees import Fee, FeeUnit, Frequency, parse_fee
from knowledge.intake.patterns import get_pattern


def normalize_numbers(text: str) -> str:
    """Convert numbers to digits: "Fifty Dollars ($50.00)" becomes "$50.00", and "two (2)" becomes "2"."""
    text = alpha2digit(re.sub(r"(?i)-(?=day\b)", " ", text), "en", threshold=0)
    text = re.sub(r"(?i)\b\d[\d,]{0,12}(?: and \w+/100)?(?: dollars| percent)? \((\$?[\d,.]+%?)\)", r"\1", text)
    return re.sub(r"(?i)\$?\b(\d[\d,.]{0,12}) (?:dollars|dólares)\b", r"$\1", text)


def detect_frequency(text: str) -> str:
    frequency_by_pattern = {"monthly": Frequency.MONTH, "yearly": Frequency.YEAR, "each_time": Frequency.EACH}
    return next(
        (
            frequency
            for pattern_name, frequency in frequency_by_pattern.items()
            if get_pattern(pattern_name).search(text)
        ),
        Frequency.ONCE,
    )


def is_mandatory(text: str) -> bool:
    return bool(get_pattern("mandatory").search(text)) and not get_pattern("optional").search(text)


def parse_document_fee(text: str, measure: str = FeeUnit.DOLLARS) -> Fee | None:
    """Return None if `text` is ambiguous or blank. Strip frequency words, which the declaration supplies."""
    if get_pattern("no_charge").fullmatch(text.strip(" .")):
        text = "none"
    if len(get_pattern("figure").findall(text)) <= 1:
        text = get_pattern("said_by_frequency").sub("", text)
    text = re.sub(r"(?<=\d)\.00\b|\(\s*\)", "", text)
    try:
        fee = parse_fee(re.sub(r" +(?=[,;])", "", text).strip(" .,;"), measure)
    except ValidationError:
        return None
    return fee if fee.on_file else None
