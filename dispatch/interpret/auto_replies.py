"""Recognizes a phone's automatic reply. Only a whole message matches, so no request is ignored with it."""

import re
from functools import cache
from pathlib import Path

from dispatch.nlp.text import tokenize_text
from knowledge.data_files import load_toml

MAX_AUTO_REPLY_LENGTH = 320


def is_auto_reply(text: str) -> bool:
    if len(text) > MAX_AUTO_REPLY_LENGTH:
        return False
    remainder, phrase_kinds = " ".join(tokenize_text(text)), set()
    while match := _compile_phrases().match(remainder):
        phrase_kinds.add(match.lastgroup)
        remainder = remainder[match.end() :]
    return not remainder and phrase_kinds >= {"state", "response"}


@cache
def _compile_phrases() -> re.Pattern[str]:
    phrases = load_toml(Path(__file__).parent / "data", "auto_replies")
    groups = "|".join(f"(?P<{name}>{pattern})" for name, pattern in phrases.items()).replace("\n", "")
    return re.compile(f"(?:{groups})(?: |$)")
