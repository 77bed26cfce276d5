"""Splitting a message into questions, each with its background statements."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from conversations.normalization import normalize_text
from dispatch.nlp.clauses import split_clauses
from dispatch.nlp.text import split_sentences, tokenize_text
from dispatch.reasoners.local.answers.concepts import ParsedText, parse_concepts
from dispatch.reasoners.local.answers.data_files import compile_answer_pattern
from dispatch.reasoners.types import ReasonerRequest

MAX_CHARACTERS = 4000
MAX_QUESTIONS = 10  # Each costs a run of the embedding model.
MAX_CLAUSE_WORDS = 40
MONEY_CONCEPTS = ("price", "deposit", "rent")


@dataclass(frozen=True)
class ParsedQuestion:
    text: str
    background: str = ""  # "I have a cat", before "how much a month?"
    earlier: str = ""  # The question before it in the same message.

    @property
    def parsed(self) -> ParsedText:
        return parse_concepts(self.text)

    @property
    def standalone_text(self) -> str:
        """`text`, preceded by `earlier` if it is only the next item of that question."""
        return self.text if is_interrogative(self.text) or not self.earlier else f"{self.earlier} and {self.text}"

    @property
    def context(self) -> str:
        return self.background or self.earlier


@dataclass(frozen=True)
class Clause:
    text: str
    is_question: bool


def parse_questions(text: str) -> list[ParsedQuestion]:
    text = text[:MAX_CHARACTERS]
    clauses = [clause for sentence in split_sentences(text) for clause in _parse_clauses(sentence)]
    if not any(clause.is_question for clause in clauses):
        priced = [
            ParsedQuestion(clause.text) for clause in clauses if parse_concepts(clause.text).has_any("price", "deposit")
        ]
        return priced if len(priced) > 1 else [ParsedQuestion(text)]
    questions: list[ParsedQuestion] = []
    background: list[str] = []
    for clause in clauses:
        parsed = parse_concepts(clause.text)
        if not clause.is_question:
            matters = parsed.content - parsed.unlisted or compile_answer_pattern("budget").search(
                normalize_text(clause.text)
            )
            if matters and not compile_answer_pattern("denies").search(normalize_text(clause.text)):
                background.append(clause.text)
        elif parsed.keys - {"refers_back"} or background:
            earlier = next((question.text for question in reversed(questions) if question.parsed.content), "")
            questions.append(ParsedQuestion(clause.text, " ".join(background[-3:]), earlier))
            background = []
    if questions and background:
        questions[-1] = replace(questions[-1], background=" ".join([questions[-1].background, *background[:2]]).strip())
    # Intent classification already embedded the whole text, so a single question reuses it.
    return [ParsedQuestion(text)] if not questions or len(clauses) == 1 else questions


def _parse_clauses(sentence: str) -> list[Clause]:
    fragments = split_clauses(
        sentence,
        compile_answer_pattern("joint"),
        should_keep=tokenize_text,
        should_merge=_is_continuation,
        separator=" and ",
    )
    has_question_mark = sentence.rstrip().endswith("?") and not any(map(is_interrogative, fragments))
    clauses: list[Clause] = []
    for index, fragment in enumerate(fragments):
        parsed = parse_concepts(fragment)
        if is_interrogative(fragment) or _is_declarative(fragment):
            is_question = is_interrogative(fragment) or (has_question_mark and index == len(fragments) - 1)
        elif clauses and clauses[-1].is_question:  # The next item of a list.
            is_question = bool(
                parsed.subjects
                or parsed.has_any(*MONEY_CONCEPTS, "when", "bedroom")
                or (parsed.unlisted and "?" in fragment)
            )
            if (
                is_question
                and not parsed.has_any(*MONEY_CONCEPTS, "when")
                and parse_concepts(clauses[-1].text).has_any("price")
            ):
                fragment = f"{fragment.rstrip('?')} cost?"
            elif (
                is_question
                and parsed.has_any("price")
                and not parse_concepts(clauses[-1].text).has_any(*MONEY_CONCEPTS, "when")
            ):
                clauses[-1] = Clause(f"{clauses[-1].text} cost", is_question=True)
        else:
            is_question = (has_question_mark and (parsed.has_subject or index == len(fragments) - 1)) or (
                not clauses and parsed.has_any("price") and not any(map(is_interrogative, fragments))
            )
        clauses.append(Clause(fragment, is_question))
    return clauses


def _is_continuation(previous: str, fragment: str) -> bool:
    """Whether `fragment` continues `previous`, as in a list of one kind of thing: "cats and dogs"."""
    if is_interrogative(fragment) or _is_declarative(fragment):
        return False
    before, after = parse_concepts(previous), parse_concepts(fragment)
    if len(before.tokens) > MAX_CLAUSE_WORDS:
        return False
    if "if" in before.tokens and not after.has_any(*MONEY_CONCEPTS):
        return True  # "What if I have a cat and don't tell you?"
    if before.has_any("bedroom") and after.has_any("bedroom", "bathroom") or before.tokens[-1].isdigit():
        return not after.subjects and not after.has_any("deposit")
    shared_concepts = (before.expanded_keys & after.expanded_keys) - {"amenity"}
    return bool(shared_concepts & {*before.subjects, "pet", "utility"}) and not after.has_any(*MONEY_CONCEPTS)


def is_interrogative(fragment: str) -> bool:
    return bool(compile_answer_pattern("asks").search(" ".join(tokenize_text(fragment))))


def _is_declarative(fragment: str) -> bool:
    return bool(compile_answer_pattern("tells").search(normalize_text(fragment)))


def contains_question(text: str) -> bool:
    return "?" in text or any(
        map(is_interrogative, split_clauses(text[:MAX_CHARACTERS], compile_answer_pattern("joint")))
    )


def iter_previous_texts(request: ReasonerRequest) -> Iterator[str]:
    """Yield the sender's earlier messages, newest first. The query runs on first iteration."""
    yield from (each.text[:MAX_CHARACTERS] for each in reversed(request.history()) if each.by_sender)
