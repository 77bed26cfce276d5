"""Detection of text that only identifies a unit or a work order."""

from collections.abc import Collection

from dispatch.nlp import patterns
from dispatch.nlp.property_names import is_word_of_name
from dispatch.nlp.text import tokenize_text
from dispatch.nlp.unit_labels import normalize_unit_label


def is_bare_reference(
    text: str, unit_labels: Collection[str], property_names: Collection[str], description: str = ""
) -> bool:
    """Whether every word of `text` is part of a label, a property name or `description`, or is a function word."""
    keys = [normalize_unit_label(label) for label in unit_labels] or [""]
    known = set(tokenize_text(" ".join([*property_names, description])))
    return all(
        any(normalize_unit_label(token) in key for key in keys)
        or any(is_word_of_name(token, name) for name in property_names)
        or patterns.contains_pattern(token, "pointing")
        for token in set(tokenize_text(text)) - known
    )
