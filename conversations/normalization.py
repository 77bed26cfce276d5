"""The text normalizer for consent keywords, phrase rules and classifiers."""

import re
import unicodedata

COMBINING_ACCENTS = re.compile(r"[\u0300-\u036f]")
APOSTROPHES = re.compile(r"['‘’`´]")


def strip_format_characters(text: str) -> str:
    """Remove every invisible character of Unicode category Cf, such as U+200B and U+2060."""
    if text.isascii():
        return text
    return text.translate({ord(character): None for character in set(text) if unicodedata.category(character) == "Cf"})


def normalize_text(text: str) -> str:
    """Casefold, collapse whitespace, and remove accents, apostrophes and format characters."""
    decomposed = unicodedata.normalize("NFKD", APOSTROPHES.sub("", strip_format_characters(text)))
    return " ".join(COMBINING_ACCENTS.sub("", decomposed).casefold().split())
