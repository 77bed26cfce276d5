"""Extraction of one question from a message, without personal details. It does not load the embedding model."""

import re
from collections.abc import Iterable

from dispatch.nlp.lexicon import to_singular
from dispatch.nlp.person_names import extract_person_name
from dispatch.nlp.text import split_sentences, tokenize_text
from dispatch.reasoners.local.answers.concepts import get_stem, load_vocabulary
from dispatch.reasoners.local.answers.data_files import compile_answer_pattern
from dispatch.reasoners.local.answers.question_parser import MAX_CHARACTERS, contains_question, is_interrogative
from dispatch.reasoners.local.answers.scope import has_hardship
from knowledge.edits import MAX_QUESTION_LENGTH

WORD = re.compile(r"([^\W\d_]+)(?:['’]s\b)?")


def extract_question(text: str, topic: str, names: Iterable[str]) -> str:
    """Return the question in `text` about `topic`, without `names`, other proper nouns, numbers and addresses.

    Return "" if no single question can be selected, or if it states a hardship.
    """
    sentences = split_sentences(text[:MAX_CHARACTERS])
    candidates = [clause for sentence in sentences for clause in _split_questions(sentence)]
    if not candidates and len(sentences) == 1:
        candidates = sentences
    if len(candidates) > 1:
        candidates = [each for each in candidates if _extract_stems(each) & _extract_stems(topic)]
    if len(candidates) != 1 or has_hardship(candidates[0]):
        return ""
    question = _remove_personal_details(candidates[0], [*names, extract_person_name(text, asked=False)])
    return question if _extract_stems(question) and len(question) <= MAX_QUESTION_LENGTH else ""


def _split_questions(sentence: str) -> list[str]:
    """Return the interrogative clauses, without the statements before and after them."""
    clauses = compile_answer_pattern("question_boundary").split(sentence)
    questions = [clause for clause in clauses if is_interrogative(clause)]
    return questions or (clauses[-1:] if contains_question(sentence) else [])


def _extract_stems(text: str) -> set[str]:
    """Return the stems of the content words in `text` and of the names of its concepts."""
    vocabulary, tokens = load_vocabulary(), tuple(map(to_singular, tokenize_text(text)))
    concept_words = [word for match in vocabulary.phrases.find(tokens) for word in re.split("[ _]", match.key)]
    return {get_stem(word) for word in (*tokens, *concept_words) if not vocabulary.is_filler(word)}


def _remove_personal_details(question: str, names: Iterable[str]) -> str:
    name_tokens = {token for name in names for token in tokenize_text(name) if len(token) > 1}
    question = compile_answer_pattern("identifier").sub("", question).strip()

    def filter_word(word: re.Match[str]) -> str:
        tokens = tokenize_text(word[1])
        is_listed = all(to_singular(token) in load_vocabulary().known_words for token in tokens)
        is_proper_noun = word.start() > 0 and len(word[1]) > 1 and word[1].istitle() and not is_listed
        return "" if is_proper_noun or name_tokens.intersection(tokens) else word[0]

    question = " ".join(WORD.sub(filter_word, question).split()).replace(" ?", "?").strip(" ,-")
    return question[:1].upper() + question[1:]
