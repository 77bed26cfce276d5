"""Phrase rules from the data files. They need no model, so they work while it is unavailable."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from conversations.normalization import normalize_text, strip_format_characters
from dispatch.nlp.text import split_sentences
from knowledge.data_files import load_toml

DATA_DIRECTORY = Path(__file__).parent / "data"
TOKEN = re.compile(r"[^\W_]+|[,?]")
TERM = re.compile(r"<(\w+)>")
CONTEXT_LENGTH = 160  # Characters read either side of a match, which keeps the work linear in the text.


def normalize_for_rules(text: str) -> str:
    """Return normalized tokens joined by spaces. "," and "?" are tokens, and "." ends each sentence."""
    punctuated = strip_format_characters(text).replace(" - ", ", ").replace("—", ", ").replace("&", " and ")
    return (
        " . ".join(" ".join(TOKEN.findall(normalize_text(sentence))) for sentence in split_sentences(punctuated)) + " ."
    )


def _expand_pattern(pattern: str) -> str:
    shared = load_toml(DATA_DIRECTORY, "words")
    pattern = TERM.sub(lambda term: f"(?:{_expand_pattern('|'.join(shared['terms'][term[1]]))})", pattern)
    for mark, gap in shared["gaps"].items():
        pattern = pattern.replace(f" {mark} ", f" {gap}")
    return pattern


def compile_phrases(patterns: Iterable[str], *, tail: str = r"(?!\w)") -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(_expand_pattern, patterns)) or '(?!)'}){tail}")


@dataclass(frozen=True)
class Rule:
    """The phrases for one label. `words.toml` explains each field."""

    prefixes: re.Pattern[str]
    sure: re.Pattern[str]
    possible: re.Pattern[str]
    harmless: re.Pattern[str]
    not_after: re.Pattern[str]
    not_before: re.Pattern[str]

    def is_confirmed(self, match: re.Match[str]) -> bool:
        """Whether no `harmless`, `not_after` or `not_before` phrase cancels `match`."""
        text, (start, end) = match.string, match.span()
        left, right = max(0, start - CONTEXT_LENGTH), end + CONTEXT_LENGTH
        return not (
            self.not_after.search(text, left, start)
            or self.not_before.match(text, end + 1, right)
            or any(span.start() < end and start < span.end() for span in self.harmless.finditer(text, left, right))
        )


@dataclass(frozen=True)
class RuleMatches:
    """Labels, in the order of their data file."""

    sure: list[str]
    possible: list[str]
    dismissed: list[str]  # Matched, but negated, hypothetical, resolved, or used in another sense.
    remaining_text: str  # The text, with what was dismissed blanked out.


@cache
def load_phrase_rules(name: str) -> dict[str, Rule]:
    shared = load_toml(DATA_DIRECTORY, name).get("every", {})
    return {
        label: Rule(
            prefixes=compile_phrases(table["prefixes"], tail=""),
            sure=compile_phrases(table["sure"]),
            possible=compile_phrases(table.get("possible", [])),
            harmless=compile_phrases(table.get("harmless", [])),
            not_after=compile_phrases(shared.get("not_after", []) + table.get("not_after", []), tail=" $"),
            not_before=compile_phrases(shared.get("not_before", []) + table.get("not_before", [])),
        )
        for label, table in load_toml(DATA_DIRECTORY, name).items()
        if label != "every"
    }


def _iter_overlapping_matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Include overlapping matches, so that a dismissed match cannot hide a confirmed one."""
    position = 0
    while match := pattern.search(text, position):
        yield match
        position = match.start() + 1


def match_phrase_rules(name: str, text: str) -> RuleMatches:
    """Apply the rules in `name.toml` to `text`, an output of `normalize_for_rules`."""
    return apply_phrase_rules(load_phrase_rules(name), text)


def apply_phrase_rules(rules: dict[str, Rule], text: str) -> RuleMatches:
    sure: list[str] = []
    possible: list[str] = []
    dismissed = []
    remaining_text = list(text)
    for label, rule in rules.items():
        if not rule.prefixes.search(text):
            continue
        has_dismissed_match = False
        for pattern, labels in ((rule.sure, sure), (rule.possible, possible)):
            for match in _iter_overlapping_matches(pattern, text):
                if rule.is_confirmed(match):
                    labels.append(label)
                    break
                has_dismissed_match = True
                remaining_text[match.start() : match.end()] = " " * len(match[0])
        if has_dismissed_match and label not in sure + possible:
            dismissed.append(label)
    return RuleMatches(sure, possible, dismissed, "".join(remaining_text))
