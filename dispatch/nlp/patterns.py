"""Matching of the named patterns in `data/patterns.toml`: yes, no, thanks, a rating, an option and others."""

import re
from functools import cache

from conversations.normalization import normalize_text
from dispatch.nlp.data_files import DATA_DIRECTORY
from dispatch.nlp.text import tokenize_text
from knowledge.data_files import load_toml

MAX_SHORT_REPLY_LENGTH = 80  # Characters.
MAX_SCAN_LENGTH = 2000
THUMBS_UP = re.compile("[👍👌✅]")
ORDER_NUMBER = re.compile(r"\b(?:w\.?o\.?|work\s?order|order|ticket|orden|ack)[\s#:-]{0,3}(\d{3,9})\b", re.I)


@cache
def _compile_pattern(group: str, name: str) -> re.Pattern[str]:
    pattern = load_toml(DATA_DIRECTORY, "patterns")[group][name].replace("\n", "")
    return re.compile(rf"\b(?:{pattern})\b")


def _normalize_for_matching(text: str) -> str:
    return " ".join(tokenize_text(text[:MAX_SCAN_LENGTH])) or ("ok" if THUMBS_UP.search(text) else "")


def matches_entire_text(text: str, name: str) -> bool:
    """Whether `text` consists only of the named pattern, filler and thanks."""
    if len(text) > MAX_SHORT_REPLY_LENGTH or "?" in text:
        return False
    plain = _normalize_for_matching(text)
    return bool(
        _compile_pattern("whole", name).search(plain) and _compile_full_match_pattern(name).fullmatch(f"{plain} ")
    )


@cache
def _compile_full_match_pattern(name: str) -> re.Pattern[str]:
    pieces = {
        _compile_pattern("whole", name).pattern,
        _compile_pattern("whole", "thanks").pattern,
        load_toml(DATA_DIRECTORY, "patterns")["filler"],
    }
    return re.compile(rf"(?:(?:{'|'.join(sorted(pieces))}) ){{1,6}}")


def has_opening_pattern(text: str, name: str) -> bool:
    return bool(_compile_pattern("opening", name).match(_normalize_for_matching(text)))


def contains_pattern(text: str, name: str) -> bool:
    return bool(_compile_pattern("anywhere", name).search(_normalize_for_matching(text)))


def get_text_after_pattern(text: str, name: str) -> str:
    """Return the text after the last match, with its punctuation, or "" if there is no match."""
    plain = normalize_text(text[:MAX_SCAN_LENGTH])
    found = list(_compile_pattern("anywhere", name).finditer(plain))
    return plain[found[-1].end() :].lstrip(" :,.-") if found else ""


def remove_pattern(text: str, name: str) -> str:
    return _compile_pattern("anywhere", name).sub("", _normalize_for_matching(text))


def is_affirmative(text: str) -> bool:
    return matches_entire_text(text, "yes") or (
        has_opening_pattern(text, "yes") and not contains_pattern(text, "objection")
    )


def is_negated(text: str) -> bool:
    return contains_pattern(text, "negation")


def parse_option(text: str, option_count: int) -> int | None:
    """Return the number, from 1, of the one listed option that a short answer selects: "2", "the first one works"."""
    if len(text) > MAX_SHORT_REPLY_LENGTH:
        return None
    normalized, data = _normalize_for_matching(text), load_toml(DATA_DIRECTORY, "patterns")
    if digit := re.fullmatch(data["choice"], normalized):
        numbers = [int(digit[1])]
    else:
        numbers = [int(key) for key in data["ordinals"] if _compile_pattern("ordinals", key).search(normalized)]
    if len(numbers) != 1 or not 0 < abs(numbers[0]) <= option_count:
        return None
    return numbers[0] if numbers[0] > 0 else option_count


def match_option(text: str, option_count: int) -> int | None:
    """Like `parse_option`, but only if the selection is the whole text."""
    normalized = _normalize_for_matching(text)
    for key in load_toml(DATA_DIRECTORY, "patterns")["ordinals"]:
        normalized = _compile_pattern("ordinals", key).sub("1", normalized)
    return (
        parse_option(text, option_count)
        if re.fullmatch(load_toml(DATA_DIRECTORY, "patterns")["choice"], normalized)
        else None
    )


def match_rating(text: str) -> int | None:
    """Like `parse_rating`, but only if the rating is the whole text."""
    return parse_rating(text) if matches_entire_text(text, "rating") or not tokenize_text(text) else None


def parse_rating(text: str) -> int | None:
    """Parse a score from 1 to 5: "5", "4/5", "five stars", "yes, 4. quick work"."""
    if stars := len(re.findall("[⭐★]", text)):
        return min(stars, 5)
    spelled = text[:MAX_SCAN_LENGTH].lower()
    for digit in load_toml(DATA_DIRECTORY, "patterns")["ratings"]:
        spelled = _compile_pattern("ratings", digit).sub(digit, spelled)
    found = re.search(r"\b([1-5]) ?(?:/ ?5\b|out of 5|stars?|estrellas?)", spelled) or re.search(
        r"(?:^|[,.!] ?|\b(?:a|un|yes|si|rating:?) )([1-5])(?:$|[,.!](?!\d)| -| thank| gracias)", spelled.strip()
    )
    return int(found[1]) if found else None


def extract_order_numbers(text: str) -> list[int]:
    return [int(number) for number in ORDER_NUMBER.findall(text[:MAX_SCAN_LENGTH])]
