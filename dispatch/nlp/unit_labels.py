"""Unit label extraction. "B14", "b-14", "#B14" and "apt b 14" are one label; prices and times are excluded."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from conversations.normalization import normalize_text
from dispatch.nlp.data_files import DATA_DIRECTORY
from dispatch.nlp.number_parser import convert_words_to_digits, load_number_words
from dispatch.nlp.patterns import MAX_SCAN_LENGTH
from dispatch.nlp.text import tokenize_text
from knowledge.data_files import load_toml
from knowledge.portfolio.unit_labels import normalize_unit_number

LABEL = re.compile(
    r"(?<![\w$:/])(?<!\d[.,-])(?:(?P<before>[a-z]{1,2}-?|[a-z] |\d{1,2}-))?(?P<digits>\d{1,5})"
    r"(?P<after>-?[a-z]| [a-z](?![\w./])| [a-z]\.?$)?(?![\w%]|[:.,/-]\d)"
)
HOUR = re.compile(r"[1-9]|1[0-2]")
TIME_OF_DAY = re.compile(rf"(?:{HOUR.pattern})(?:00|15|30|45)?")
CONTEXT_LENGTH = 40  # Characters of context examined on each side of a number.


@dataclass(frozen=True)
class UnitLabel:
    keys: tuple[str, ...]  # Candidate keys, longest first: "b 14" may be B14 or 14.
    digits: str
    prefixed: bool  # After "unit" or "apt".
    marked: bool  # Prefixed, after "#", or the whole message.
    placed: bool  # In a unit position: "in 7", "7 is done".
    is_quantity: bool  # Possibly a quantity: "7 screens", "need 7".

    @property
    def is_plain(self) -> bool:
        """Whether its form or marker makes it unambiguous as a unit label."""
        return self.marked or len(self.keys[0]) >= 3 or not self.keys[0].isdigit()

    @property
    def is_sure(self) -> bool:
        """Whether the sender means a unit, even one that does not exist."""
        return self.marked or (self.placed and self.is_plain)


def normalize_unit_label(label: str) -> str:
    """Return the unit's key, without prefixes such as "apt" or "building"."""
    kept = (word for word in tokenize_text(label) if not _compile_pattern("<prefix>|<building>").fullmatch(word))
    return _to_label_key(" ".join("ph" if _compile_pattern("<penthouse>").fullmatch(word) else word for word in kept))


def _to_label_key(label: str) -> str:
    """Remove a hyphen before three digits, so "3101" matches 3-101. Other separators stay."""
    return re.sub(r"-(?=\d{3}(?!\d))", "", normalize_unit_number(label))


@cache
def _compile_pattern(template: str) -> re.Pattern[str]:
    """`<name>` stands for that entry of the data file, and `<number>` for any number in words."""
    entries = {**load_toml(DATA_DIRECTORY, "units"), "number": "|".join(load_number_words())}
    return re.compile(re.sub(r"<(\w+)>", lambda name: f"(?:{entries[name[1]]})".replace("\n", ""), template))


def _normalize_label_text(text: str) -> str:
    """Rewrite spoken and abbreviated labels in their typed form."""
    normalized = normalize_text(re.sub(r"(\d[A-Za-z]?)['’]s\b", r"\1 is", text[:MAX_SCAN_LENGTH]))
    normalized = re.sub(r"\b(apt|unit)(?=\w?\d)", r"\1 ", normalized).replace("double oh ", "zero zero ")
    normalized = re.sub(r" (?:dash|guion) ", " - ", normalized)
    spoken = r"(?!oh\b)<number>\b(?:(?:[ -]|(?<=hundred) and )(?:<number>|o)\b){0,5}"
    preceding = r"^|\b(?:<prefix>|<building>|<penthouse>|in|from|en el|del|its|[b-h])(?: is| number)? |(?<=\w) - "
    normalized = _compile_pattern(rf"({preceding})({spoken})").sub(_replace_number_words, normalized)
    normalized = re.sub(r"\b(\d{1,2}) - (?=\d{3}\b)|^(\d{1,2}) (?=\d{3}$)", r"\1\2-", normalized)
    normalized = _compile_pattern(r"\b<penthouse> ?#?(?=\d)").sub("ph", normalized)
    normalized = _compile_pattern(r"\b<new_order> (?=\d)").sub("unit ", normalized)
    return _compile_pattern(r"\b<building>\.? #?(\d{1,2}|[a-z]),? (?:<prefix>\.? )?#?(?=\d)").sub(
        r"unit \1-", normalized
    )


def _replace_number_words(found: re.Match[str]) -> str:
    preceding, spoken = found[1], ["oh" if word == "o" else word for word in tokenize_text(found[2])]
    is_marked = _compile_pattern(r"<prefix>|<building>|<penthouse>|[b-h] ").match(preceding)
    ends_the_text = not tokenize_text(found.string[found.end() :][:CONTEXT_LENGTH])
    # "In one corner" and "two blinds" are quantities.
    if len(spoken) == 1 and not is_marked and (spoken == ["one"] or not (preceding or ends_the_text)):
        return found[0]
    return preceding + convert_words_to_digits(spoken)


def extract_unit_labels(text: str) -> list[UnitLabel]:
    normalized = _normalize_label_text(text)
    labels = [label for found in LABEL.finditer(normalized) if (label := _parse_label(found))]
    # A label with no digit needs its prefix: "unit B".
    letters = _compile_pattern(
        r"\b<prefix>\.? #?([a-z]|ph)\b(?![ -]?\d)(?=$|[,.;:!]| (?:is|has|and|the|my)\b|(?<![aiyouw]) )"
    )
    return labels + [
        UnitLabel((letter,), "", prefixed=True, marked=True, placed=False, is_quantity=False)
        for letter in letters.findall(normalized)
    ]


def _parse_label(found: re.Match[str]) -> UnitLabel | None:
    before, digits, after = found["before"] or "", found["digits"], found["after"] or ""
    preceding = found.string[max(0, found.start() - CONTEXT_LENGTH) : found.start()]
    following = found.string[found.end("digits") :][:CONTEXT_LENGTH]
    prefixed = bool(_compile_pattern(r"\b<prefix>\.?(?: number| no\.?| is)?:? ?#? ?$").search(preceding))
    marked = prefixed or preceding.endswith(("#", "# "))
    if before.rstrip("- ") == "wo" or _compile_pattern(r"\b<negation> (?:<prefix> |in |#)?$").search(preceding):
        return None
    if not marked and _compile_pattern(r" ?<not_before>(?![a-z])").match(following):
        return None
    is_bare = not before and (not after or " " in after)
    if is_bare and _is_non_unit_number(preceding, digits, following):
        return None
    marked = marked or not tokenize_text(preceding + found.string[found.end() :][:CONTEXT_LENGTH])
    placed = _is_in_unit_position(preceding, digits, following, is_bare)
    is_quantity = bool(_compile_pattern(r"\b<counting> $").search(preceding)) or not _compile_pattern(
        "<said_of_a_unit>"
    ).match(following)
    return UnitLabel(
        _build_candidate_keys(before, digits, after, marked), digits, prefixed, marked, placed, is_quantity
    )


def _is_non_unit_number(preceding: str, digits: str, following: str) -> bool:
    if _compile_pattern(r"(?:^|[\s(])<not_after> ?#?$").search(preceding):
        return True
    if TIME_OF_DAY.fullmatch(digits) and _compile_pattern(r"\b<before_a_time> ?$").search(preceding):
        return True
    is_at_an_hour = HOUR.fullmatch(digits) and re.search(r"(?:\bat |@ ?)$", preceding)
    says_where = _compile_pattern(r"<located>at $").search(preceding) or re.match(r" (?:is|has|needs)\b", following)
    return bool(is_at_an_hour and not says_where)


def _is_in_unit_position(preceding: str, digits: str, following: str, is_bare: bool) -> bool:
    if _compile_pattern(r"\b<place> $").search(preceding):
        return not (is_bare and len(digits) < 3 and _compile_pattern(r" <counted>\b").match(following))
    return bool(
        _compile_pattern(r"<clause_start>$").search(preceding) and _compile_pattern("<said_of_a_unit>").match(following)
    )


def _build_candidate_keys(before: str, digits: str, after: str, marked: bool) -> tuple[str, ...]:
    """Return keys with and without each affix, which may be a separate word or a building number."""

    def list_variants(affix: str) -> list[str]:
        bare = affix.strip("-. ")
        if " " not in affix:
            return [bare, ""] if bare.isdigit() and len(digits) > 2 else [bare]
        return ["", bare] if not marked and _compile_pattern("<words>").fullmatch(bare) else [bare, ""]

    return tuple(
        _to_label_key(f"{start} {digits}{end}") for start in list_variants(before) for end in list_variants(after)
    )


def find_unit_labels(text: str, numbers: list[str], *, expected: Collection[str] = ()) -> list[str]:
    """Return the `numbers` that `text` names, in order of appearance.

    A short number must be in a unit position, unless it is in `expected` and is not a quantity.
    """
    exact = {normalize_unit_label(number): number for number in numbers}
    by_key = {re.sub(r"(?<!\d)0+(?=\d)", "", key): number for key, number in exact.items()} | exact  # "7" for 007.
    found = []
    for label in extract_unit_labels(text):
        key = next((key for key in label.keys if key in by_key), None)
        if key and (label.is_plain or label.placed or (by_key[key] in expected and not label.is_quantity)):
            found.append(by_key[key])
    # Labels in words ("Cottage", "Rear house") match no pattern, so search for each.
    normalized_words = " ".join(tokenize_text(text[:MAX_SCAN_LENGTH]))
    found += [
        number
        for key, number in exact.items()
        if (key.isalpha() and key == normalized_words)
        or (re.search("[A-Za-z]{3}", number) and f" {' '.join(tokenize_text(number))} " in f" {normalized_words} ")
    ]
    return list(dict.fromkeys(found))


def extract_claimed_unit(text: str, *, asked: bool) -> str:
    """Return the unit that the sender claims. Reads no unit data, so a reply cannot leak any."""
    labels = sorted(
        extract_unit_labels(text), key=lambda label: (not label.marked, not label.placed, not label.is_plain)
    )
    usable = (label for label in labels if asked or label.is_plain or label.placed)
    lone_letter = text.strip(" .#") if asked and re.fullmatch(r"#?[A-Ha-h]\.?", text.strip()) else ""
    return next((label.keys[0] for label in usable), lone_letter).upper()
