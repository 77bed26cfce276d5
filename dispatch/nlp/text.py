"""Word and sentence tokenization."""

import re

from conversations.normalization import normalize_text
from dispatch.nlp.clauses import split_clauses

SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n+")
WORD = re.compile(r"[^\W_]+")


def tokenize_text(text: str) -> list[str]:
    return WORD.findall(normalize_text(text))


def split_sentences(text: str) -> list[str]:
    return split_clauses(text, SENTENCE_END)
