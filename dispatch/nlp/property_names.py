"""Recognition of property names in text."""

from collections.abc import Collection

from dispatch.nlp import patterns
from dispatch.nlp.text import tokenize_text

MIN_PREFIX_LENGTH = 5  # A prefix this long identifies a word of a name: "birch" for "The Birches".


def find_property_names(text: str, names: Collection[str]) -> set[str]:
    """Return the `names` that occur in full, or else those identified by a word that no other name has."""
    tokens = tokenize_text(text[: patterns.MAX_SCAN_LENGTH])
    complete = {name for name in names if f" {' '.join(tokenize_text(name))} " in f" {' '.join(tokens)} "}
    matches = ([name for name in names if is_word_of_name(token, name)] for token in set(tokens))
    return complete or {matching[0] for matching in matches if len(matching) == 1}


def is_word_of_name(token: str, name: str) -> bool:
    is_prefix_long = len(token) >= MIN_PREFIX_LENGTH
    occurs = any(word == token or (is_prefix_long and word.startswith(token)) for word in tokenize_text(name))
    return occurs and len(token) > 2 and not patterns.contains_pattern(token, "common_in_names")
