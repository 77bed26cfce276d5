"""Extraction of the `emergency` field from raw response text, so that no other defect in a response can lose it."""

import re
from collections.abc import Iterable

from dispatch.enums import EmergencyKind

# Not a JSON parser, because the text may be truncated or invalid. Inside a JSON string, quotes are escaped, so the
# sender's words in a segment cannot match.
EMERGENCY_FIELD = re.compile(r'"emergency"\s*:\s*"([^"]+)', re.IGNORECASE)
NULL_VALUES = frozenset({"", "null", "none", "no", "false", "n_a"})
DEFAULT_KIND = EmergencyKind.SECURITY  # Its instructions suit any danger: get somewhere safe and call 911.


def extract_emergency(response_texts: Iterable[str]) -> EmergencyKind | None:
    """Return the first kind in `response_texts`. The value may be in any case, truncated, or not a known kind."""
    for text in response_texts:
        for raw_value in EMERGENCY_FIELD.findall(text):
            value = "_".join(re.findall(r"[a-z]+", raw_value.lower()))
            if value not in NULL_VALUES:
                return next((kind for kind in EmergencyKind if kind in value or kind.startswith(value)), DEFAULT_KIND)
    return None
