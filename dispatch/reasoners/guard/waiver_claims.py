"""A reply that calls something free, waived or included needs a source, like any other price."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from dispatch.nlp.clauses import split_clauses
from dispatch.nlp.text import split_sentences, tokenize_text
from dispatch.reasoners.guard.amounts import CONTEXT_LENGTH, compile_figure_pattern, normalize_numbers
from dispatch.reasoners.local.answers.concepts import expand_to_members, parse_concepts
from knowledge.facts import Fact, Knowledge

FEE_PLACEHOLDER = "FEE"  # Replaces a fee name in a clause. The rest of the text is lowercase.
_normalize_fee_name = lru_cache(maxsize=4096)(normalize_numbers)


@dataclass(frozen=True)
class Clause:
    text: str
    fees: frozenset[str]  # The keys of the fees that it names or refers back to.
    concepts: frozenset[str]  # Its other subjects, so that "wifi" matches "internet" and "agua" matches "water".
    is_likewise: bool = False  # "So is parking", after a clause that calls something free.

    def has_assertion(self, pattern: str) -> bool:
        matches = compile_figure_pattern(pattern).finditer(self.text)
        return any(
            not compile_figure_pattern("not_claimed").search(self.text, match.start() - CONTEXT_LENGTH, match.start())
            for match in matches
        )

    @property
    def asserts_free(self) -> bool:
        is_included = self.has_assertion("included") and not compile_figure_pattern("total").search(self.text)
        return self.is_likewise or is_included or self.has_assertion("free")


def get_normalized_fee_names(fee: Fact) -> list[str]:
    assert fee.declaration
    return [
        _normalize_fee_name(name) for name in (fee.label, fee.declaration.label_es, *fee.declaration.aliases) if name
    ]


def find_unsourced_waivers(
    reply: str, cited: Sequence[Fact], knowledge: Knowledge, tool_results: Sequence[str]
) -> list[str]:
    """Return the waivers in `reply` that have no source, such as ["no valet trash"]."""
    names = _FeeNameIndex(knowledge.fees)
    claims = [each for each in names.iter_clauses(reply) if each.asserts_free or each.has_assertion("no_such")]
    if not claims:
        return []
    sources = [each for fact in cited if fact.fee is None for each in names.iter_clauses(fact.text or "", fact.label)]
    sources += [each for text in tool_results for each in names.iter_clauses(text)]
    free = {fact.key for fact in knowledge.fees if fact.fee and fact.fee.no_such_fee}
    free |= {
        fact.key
        for fact in cited
        if fact.fee and compile_figure_pattern("free_terms").search(normalize_numbers(fact.fee.note))
    }
    free |= {key for source in sources if source.asserts_free for key in source.fees}
    # "No parking by the gate" is a rule, not a price, where a policy has such a rule.
    forbidden = {
        key for source in sources if compile_figure_pattern("forbids").search(source.text) for key in source.fees
    }
    cites_something_free = any(fact.key in free for fact in cited) or any(source.asserts_free for source in sources)
    free_terms = ". ".join(f"{fact.label} {fact.text or ''}" for fact in knowledge.fees if fact.key in free)

    unsourced = []
    for claim in claims:
        keys = claim.fees - free - (set() if claim.asserts_free else forbidden)
        if not claim.fees and not cites_something_free:
            keys = frozenset(fact.key for fact in cited if fact.fee)
            unsourced += ["no charge"] if claim.has_assertion("free") and not keys else []
        unsourced += [f"no {knowledge.facts[key].label.lower()}" for key in sorted(keys)]
        if not keys and claim.asserts_free and claim.concepts - _collect_free_concepts(claim, sources, free_terms):
            unsourced.append("no charge")
    return unsourced


def _collect_free_concepts(claim: Clause, sources: Sequence[Clause], free_terms: str) -> frozenset[str]:
    """Return the concepts that the sources call free. Free water is no source for free internet."""
    is_on_price = claim.has_assertion("free") or compile_figure_pattern("in_the_price").search(claim.text)
    free_sources = [each for each in sources if each.asserts_free or not (is_on_price or each.has_assertion("charged"))]
    return expand_to_members(
        parse_concepts(free_terms).keys.union(
            *(each.concepts | parse_concepts(each.text).keys for each in free_sources)
        )
    )


class _FeeNameIndex:
    """Fee keys by name. A custom fee is also indexed by each distinctive word that is not another fee's name."""

    def __init__(self, fees: Sequence[Fact]) -> None:
        self.keys: dict[str, set[str]] = {}
        for fee in fees:
            for name in get_normalized_fee_names(fee):
                self.keys.setdefault(_to_singular(name), set()).add(fee.key)
        full_names = set(self.keys)
        for fee in fees:
            for word in map(_to_singular, tokenize_text(fee.label) if fee.is_custom else ()):
                if word not in full_names and not compile_figure_pattern("untelling").fullmatch(word):
                    self.keys.setdefault(word, set()).add(fee.key)
        spellings = (re.sub("y$", "(?:y|ie)", re.escape(name)) for name in sorted(self.keys, key=len, reverse=True))
        self.pattern = re.compile(rf"(?<!\w)(?:{'|'.join(spellings) or '(?!)'})s?(?!\w)")

    def iter_clauses(self, text: str, title: str = "") -> Iterator[Clause]:
        previous_clause = Clause("", frozenset(), parse_concepts(title).subjects)
        for sentence in map(normalize_numbers, split_sentences(text)):
            if compile_figure_pattern("paid_in_time").search(sentence):
                continue
            boundary = compile_figure_pattern("joint")
            for clause in split_clauses(sentence, boundary, strip=False, should_merge=_is_same_statement, separator=""):
                named = [key for name in self.pattern.findall(clause) for key in self.keys.get(_to_singular(name), ())]
                refers_back = not named and compile_figure_pattern("refers_back").match(clause)
                fees, marked = (
                    previous_clause.fees if refers_back else frozenset(named),
                    self.pattern.sub(FEE_PLACEHOLDER, clause),
                )
                parsed = parse_concepts(
                    compile_figure_pattern("included").sub("", compile_figure_pattern("free").sub("", marked))
                )
                earlier = (
                    previous_clause.concepts
                    if refers_back or not (previous_clause.text or parsed.unlisted)
                    else frozenset()
                )
                concepts = parsed.subjects or (frozenset() if fees else earlier or parsed.unlisted)
                is_likewise = bool(compile_figure_pattern("likewise").search(clause)) and previous_clause.asserts_free
                previous_clause = Clause(marked, fees, concepts, is_likewise)
                yield previous_clause


def _to_singular(name: str) -> str:
    return re.sub("ies$", "y", name).rstrip("s") or name


def _is_same_statement(previous: str, fragment: str) -> bool:
    """Whether the fragments form one clause. They are separate only if each is a statement, so lists stay whole."""
    return not all(map(compile_figure_pattern("states").search, (previous, fragment)))
