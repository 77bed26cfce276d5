"""Language detection: marker words choose between English and Spanish, and py3langid detects other languages."""

import logging
import re
import threading
import unicodedata
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from dispatch.nlp.data_files import DATA_DIRECTORY
from dispatch.nlp.lexicon import MAX_CHARACTERS
from dispatch.nlp.text import tokenize_text
from knowledge.data_files import load_toml

logger = logging.getLogger(__name__)

SUPPORTED_LANGUAGES = ("en", "es")
# The model's other languages include close relatives of English and Spanish, which cause false positives.
LATIN_SCRIPT_LANGUAGES = ("de", "fr", "ht", "id", "it", "pl", "pt", "ro", "so", "sq", "sw", "tl", "tr", "vi")
OTHER_SCRIPT_LANGUAGES = (
    *("am", "ar", "bn", "el", "fa", "gu", "he", "hi", "hy", "ja", "ka", "km", "ko"),
    *("lo", "my", "ne", "pa", "ru", "ta", "te", "th", "uk", "ur", "zh"),
)
UNDETERMINED_LANGUAGE = "und"
MIN_FOREIGN_MARKER_COUNT = 2  # For marker words to decide without the model.
# The model's limits for Latin script, indexed by the count of foreign marker words.
MIN_WORD_COUNTS = (5, 3, 2)
MAX_SUPPORTED_PROBABILITIES = (0.02, 0.1, 0.4)  # Of English and Spanish together.
MIN_WORD_COUNT_WITH_NUMBER = 8  # With no marker word, a shorter text with a number may be a name and a unit.
MIN_OTHER_SCRIPT_SHARE = 0.3  # Of the letters.
IDENTIFIER = re.compile(r"[@_]|://|www\.|[A-Za-z]\d|\d[A-Za-z]")  # An address, a URL or a unit label.
LATIN_LETTER = re.compile(r"[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")
OTHER_SCRIPT_WORD = re.compile(r"[^\W\d_\x00-\u036f\u1e00-\u1eff]{2,}")

_model_lock = threading.Lock()


def detect_language(text: str, default: str = "en") -> str:
    """Return the language to reply in: "en" or "es", or `default` if their marker words tie or `text` is foreign."""
    english_count, spanish_count = _count_supported_markers(_remove_names(text[:MAX_CHARACTERS]))
    if english_count > spanish_count:
        return "en"
    return "es" if spanish_count > english_count and not detect_foreign_language(text) else default


def detect_foreign_language(text: str) -> str | None:
    """Return the ISO 639 code of `text`, or None if it is English, Spanish or too short to identify."""
    words = unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).split()
    has_number = any(character.isdigit() for word in words for character in word)
    text = " ".join(word for word in words if not (word.isascii() and IDENTIFIER.search(word)))
    other_script_text = " ".join(OTHER_SCRIPT_WORD.findall(text))
    text_without_names = _remove_names(text)
    supported_count = max(_count_supported_markers(text_without_names))
    letter_count = len(other_script_text) + len(LATIN_LETTER.findall(text))
    if len(other_script_text) > max(MIN_OTHER_SCRIPT_SHARE * letter_count, 2 * supported_count):
        probabilities = _predict_languages(other_script_text)
        return max(OTHER_SCRIPT_LANGUAGES, key=probabilities.__getitem__) if probabilities else UNDETERMINED_LANGUAGE
    return _detect_latin_script_language(text_without_names, supported_count, has_number)


def warm_up_language_model() -> None:
    _predict_languages("hello")


def _detect_latin_script_language(text: str, supported_count: int, has_number: bool) -> str | None:
    tokens = [token for token in tokenize_text(text) if token.isalpha()]
    counts = {language: len(markers.intersection(tokens)) for language, markers in _load_foreign_markers().items()}
    language = max(counts, key=counts.__getitem__)
    if counts[language] >= MIN_FOREIGN_MARKER_COUNT and counts[language] >= supported_count:
        return language
    index = min(counts[language], MIN_FOREIGN_MARKER_COUNT)
    min_word_count = MIN_WORD_COUNT_WITH_NUMBER if has_number and not index else MIN_WORD_COUNTS[index]
    if len(set(tokens)) < min_word_count or 2 * supported_count > len(tokens):
        return None
    probabilities = _predict_languages(text.lower())
    if (
        not probabilities
        or sum(map(probabilities.__getitem__, SUPPORTED_LANGUAGES)) > MAX_SUPPORTED_PROBABILITIES[index]
    ):
        return None
    return max(LATIN_SCRIPT_LANGUAGES, key=probabilities.__getitem__)


def _count_supported_markers(text: str) -> tuple[int, int]:
    """Return the counts of English and Spanish markers."""
    tokens = tokenize_text(text)
    english_count, spanish_count = (sum(token in _load_markers(code) for token in tokens) for code in ("en", "es"))
    return english_count, spanish_count + sum(mark in text for mark in "¿¡")


def _remove_names(text: str) -> str:
    """Remove each title-case word after the first, and particles such as the "de la" of "Ana de la Cruz"."""
    words = text.split()

    def is_name(index: int) -> bool:
        is_particle = words[index] in _load_markers("particles")
        return words[index].istitle() or (is_particle and any(word.istitle() for word in words[index + 1 : index + 3]))

    return " ".join(word for index, word in enumerate(words) if not (index and is_name(index)))


@cache
def _load_markers(key: str) -> frozenset[str]:
    return frozenset(load_toml(DATA_DIRECTORY, "languages")[key].split())


@cache
def _load_foreign_markers() -> dict[str, frozenset[str]]:
    markers = load_toml(DATA_DIRECTORY, "languages")["foreign"]
    return {language: frozenset(words.split()) for language, words in markers.items()}


def _predict_languages(text: str) -> dict[str, float]:
    """Return the probability of each language, or {} if the model fails, which must not delay an emergency."""
    try:
        with _model_lock:  # Concurrent first calls would each load a copy.
            model = _load_model()
        return dict(model.rank(text))
    except Exception as error:
        logger.error("py3langid failed (%s); using marker words and scripts alone.", type(error).__name__)
        return {}


@cache
def _load_model() -> LanguageIdentifier:
    model = LanguageIdentifier.from_model_file(MODEL_FILE)
    model.set_languages([*SUPPORTED_LANGUAGES, *LATIN_SCRIPT_LANGUAGES, *OTHER_SCRIPT_LANGUAGES])
    # `model` retains the weights of every language, and a new instance does not.
    return LanguageIdentifier(
        model.nb_ptc, model.nb_pc, model.nb_classes, model.tk_nextmove, model.tk_output, True, tk_row=model.tk_row
    )
