"""Emergency phrase rules and the 911 line for languages other than English and Spanish.

Each file in `data/languages/` is named by its ISO 639-1 code, and has these keys:

    instruction          the 911 line
    sure                 regular expressions in lowercase, by emergency kind; diacritics are ignored
    terms, denial        alternations that a pattern includes as <name>
    gap_length           the maximum number of characters that "~" matches, within a sentence and with no `denial`
    not_after            patterns that cancel a match directly after them
    harmless             patterns that cancel a match that they overlap
    has_word_boundaries  false if a phrase may start or end inside a word
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from conversations.normalization import normalize_text
from dispatch.enums import EmergencyKind
from dispatch.nlp.language_detection import detect_foreign_language
from dispatch.safety.phrase_rules import DATA_DIRECTORY, TERM, Rule, apply_phrase_rules
from knowledge.data_files import load_toml

LANGUAGES_DIRECTORY = DATA_DIRECTORY / "languages"
# Spelling variants and punctuation that Unicode decomposition does not unify.
CHARACTER_VARIANTS = str.maketrans({"đ": "d", "ة": "ه", "ى": "ي", "ـ": None, "،": ",", "、": ",", "。": ".", "؟": "."})
SENTENCE_END = re.compile(r"[!?;\n]")
SEPARATORS = re.compile(r"[^\w.,]+")
NO_MATCH = "(?!)"


class ForeignEmergency(NamedTuple):
    kind: EmergencyKind
    language: str


def match_foreign_emergency(text: str) -> ForeignEmergency | None:
    """Return the first kind that matches, in the order of the first language file that has a match."""
    normalized = SEPARATORS.sub(" ", _remove_diacritics(normalize_text(SENTENCE_END.sub(".", text))))
    for language, rules in _load_rules().items():
        if kinds := apply_phrase_rules(rules, normalized).sure:
            return ForeignEmergency(EmergencyKind(kinds[0]), language)
    return None


def get_foreign_instruction(text: str) -> str:
    """Return the 911 line in the language of `text`, or "" if that language has no data file."""
    # A matched phrase identifies the language of a text that is too short for the detector.
    emergency = match_foreign_emergency(text)
    language = emergency.language if emergency else detect_foreign_language(text)
    return load_toml(LANGUAGES_DIRECTORY, language)["instruction"] if language and language in _load_rules() else ""


def _remove_diacritics(text: str) -> str:
    if text.isascii():
        return text
    letters = (character for character in unicodedata.normalize("NFD", text) if not unicodedata.combining(character))
    return unicodedata.normalize("NFC", "".join(letters)).translate(CHARACTER_VARIANTS)  # NFC recomposes Hangul.


@cache
def _load_rules() -> dict[str, dict[str, Rule]]:
    """Return the rules by language, then by emergency kind."""
    languages = sorted(path.stem for path in LANGUAGES_DIRECTORY.glob("*.toml"))
    return {language: _compile_rules(load_toml(LANGUAGES_DIRECTORY, language)) for language in languages}


def _compile_rules(data: dict[str, Any]) -> dict[str, Rule]:
    terms = {**data["terms"], "denial": data["denial"]}
    boundary = r"\b" if data.get("has_word_boundaries", True) else ""
    gap = rf"{boundary}(?:(?!<denial>)[^.]){{0,{data['gap_length']}}}?{boundary}"

    def compile_patterns(patterns: Iterable[str], suffix: str = boundary) -> re.Pattern[str]:
        expanded = TERM.sub(lambda term: f"(?:{terms[term[1]]})", "|".join(patterns).replace("~", gap))
        return re.compile(f"{boundary}(?:{_remove_diacritics(expanded)}){suffix}")

    return {
        kind: Rule(
            prefixes=compile_patterns(patterns),
            sure=compile_patterns(patterns),
            possible=re.compile(NO_MATCH),
            harmless=compile_patterns(data["harmless"]),
            not_after=compile_patterns(data["not_after"], suffix="$"),
            not_before=re.compile(NO_MATCH),
        )
        for kind, patterns in data["sure"].items()
    }
