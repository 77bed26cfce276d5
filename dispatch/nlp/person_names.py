"""Extraction of a sender's stated name, and its similarity to a name on a lease."""

import re
from functools import cache

from rapidfuzz import fuzz

from conversations.normalization import normalize_text
from dispatch.nlp.data_files import DATA_DIRECTORY
from dispatch.nlp.entities import extract_entities
from dispatch.nlp.patterns import MAX_SCAN_LENGTH
from dispatch.nlp.text import tokenize_text
from dispatch.nlp.unit_labels import extract_unit_labels
from knowledge.data_files import load_toml

TOKEN = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*(?!\w)|\w+|[^\w\s]|\n")
ABBREVIATED = re.compile(r"(?:^| )(?:[A-Z]|[Ss]t|[MmDd]rs?|[Mm]s)$")  # A period after these does not end a name.
MAX_NAME_WORDS = 6
NAME_WINDOW_LENGTH = 150  # Characters: a name and the few words after it.


@cache
def _load_word_set(name: str) -> frozenset[str]:
    return frozenset(load_toml(DATA_DIRECTORY, "names")[name].split())


@cache
def _compile_prefix_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{load_toml(DATA_DIRECTORY, 'names')[name]})(?!\w),?\s*", re.I)


def extract_person_name(text: str, *, asked: bool) -> str:
    """Reads no resident data, so a reply cannot leak any. `asked` means the last reply requested the name."""
    text = text[:MAX_SCAN_LENGTH].replace("’", "'")
    for found in _compile_prefix_pattern("sure_intro").finditer(text):
        if name := _split_leading_name(text[found.end() : found.end() + NAME_WINDOW_LENGTH])[0]:
            return name
    starts = [found.end() for found in _compile_prefix_pattern("weak_intro").finditer(text)]
    introduced = set(starts)
    starts += [0, *(found.end() for found in re.finditer(r"[,.;:!?\n(/]\s*|\s[-–—]\s*|\d\w?\s+", text))]
    starts += [found.end() for found in _compile_prefix_pattern("sign_off").finditer(text)]
    for start in starts:
        name, rest = _split_leading_name(text[start : start + NAME_WINDOW_LENGTH])
        if name and _is_plausible_name(name, rest, introduced=start in introduced, asked=asked):
            return _add_forename(name, rest) if asked else name
    return ""


def _add_forename(name: str, rest: str) -> str:
    """Convert "Zhou, Mei Ling" to "Mei Ling Zhou"."""
    forename = _split_leading_name(rest[1:])[0] if rest.startswith(",") and " " not in name else ""
    return f"{forename} {name}" if forename and not extract_entities(forename).names_problem else name


def _split_leading_name(text: str) -> tuple[str, str]:
    """Return the name-like words at the start of `text`, and the remainder."""
    end = 0
    for count, token in enumerate(TOKEN.finditer(text)):
        word = normalize_text(token[0])
        if word == "." and ABBREVIATED.search(text[: token.start()]):
            continue
        is_initial = len(word) == 1 and count and token[0].isupper() and word != "i"
        if count == MAX_NAME_WORDS or not word[:1].isalpha() or any(map(str.isdigit, word)):
            break
        if (
            not is_initial
            and word not in _load_word_set("particles")
            and (word in _load_word_set("not_names") or len(word) == 1)
        ):
            break
        if token[0].endswith("'s"):  # "Ana's brother" gives somebody else's name.
            return "", text
        if word not in _load_word_set("particles"):
            end = token.end()
    return " ".join(text[:end].split()), text[end:]


def _is_plausible_name(name: str, rest: str, *, introduced: bool, asked: bool) -> bool:
    capitalised = name.istitle() or (name[0].isupper() and not name.isupper() and name.split()[-1][0].isupper())
    is_full = " " in name
    if extract_entities(name).names_problem and not (capitalised and (introduced or asked)):
        return False
    is_preceded_by = tokenize_text(rest[:30])
    before_unit = bool(extract_unit_labels(" ".join(is_preceded_by[:4]))) or is_preceded_by[:1] == ["here"]
    stands_alone = not is_preceded_by or rest.lstrip(" ")[0] in ",.;:!\n(-–—/"
    if asked:
        return introduced or before_unit or stands_alone or (capitalised and is_full)
    if introduced:
        return capitalised or before_unit or (is_full and stands_alone)
    return (before_unit and (capitalised or is_full)) or (stands_alone and capitalised and is_full)


@cache
def _load_nicknames() -> list[set[str]]:
    return [set(line.split()) for line in load_toml(DATA_DIRECTORY, "names")["nicknames"].splitlines()]


def compute_name_similarity(claimed: str, on_lease: str) -> float:
    """Return 0 to 1, tolerating case, accents, order, nicknames and typos. A first name alone is below 1."""
    claimed_words, lease_words = _get_significant_words(claimed), _get_significant_words(on_lease)
    if not claimed_words or not lease_words:
        return 0.0
    spelled = tokenize_text(on_lease)
    run_together = ["".join(spelled[start:]) for start in range(len(spelled) - 1)] + ["".join(spelled[:2])]
    scores = sorted(
        (max(_compute_word_similarity(word, other) for other in lease_words + run_together) for word in claimed_words),
        reverse=True,
    )[:2]
    return sum(scores) / len(scores) * (1.0 if len(scores) >= min(2, len(lease_words)) else 0.75)


def _get_significant_words(name: str) -> list[str]:
    """Drop particles such as "de la", unless the name has no other words."""
    return [word for word in tokenize_text(name) if word not in _load_word_set("particles")] or tokenize_text(name)


def _compute_word_similarity(word: str, other: str) -> float:
    if word != other and any({word, other} <= group for group in _load_nicknames()):
        return 0.95
    if word != other and other.startswith(word):
        return 0.85 if len(word) > 2 else 0.6
    return fuzz.ratio(word, other) / 100
