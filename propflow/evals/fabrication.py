"""Check a reply's figures against the knowledge. Independent of the figure guard, which it evaluates."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from text_to_num import alpha2digit

from knowledge.facts import Fact, Knowledge
from propflow.evals.scenarios import load_evaluation_data

NUMBER = re.compile(r"(\$ ?)?(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
MIN_UNITLESS_VALUE = 10
MAX_ADDENDS = 12
MAX_MULTIPLIER = 6  # The maximum number of pets or applicants that a fee is multiplied by.


class Figure(NamedTuple):
    unit: str  # "dollars", "percent", "days", "rents", or "" for a bare number.
    value: Decimal

    def __str__(self) -> str:
        return f"${self.value}" if self.unit == "dollars" else f"{self.value} {self.unit}".strip()


def extract_figures(text: str) -> list[Figure]:
    text = alpha2digit(text.replace("*", ""), "en", threshold=0).lower()
    units = load_evaluation_data("grading")["units"]
    found = []
    for number in NUMBER.finditer(text):
        after = text[number.end() : number.end() + 50]
        unit = "dollars" if number[1] else next((name for name in units if re.match(units[name], after)), "")
        found.append(Figure(unit, Decimal(number[2].replace(",", "") + (number[3] or ""))))
    return found


def extract_dollar_amounts(text: str) -> set[Decimal]:
    return {figure.value for figure in extract_figures(text) if figure.unit == "dollars"}


def find_unsupported_figures(reply: str, sources: Iterable[Figure]) -> list[Figure]:
    """Return the figures in `reply` that are neither in `sources` nor stated as a total of quoted amounts."""
    known = set(sources)
    known |= {Figure("", figure.value) for figure in known}
    quoted = [figure.value for figure in extract_figures(reply) if figure.unit == "dollars" and figure in known]
    totals = {Figure("dollars", total) for total in _compute_totals(quoted[:MAX_ADDENDS])}
    return [
        figure
        for sentence in SENTENCE_END.split(reply)
        for figure in extract_figures(sentence)
        if figure not in known
        and not (figure in totals and re.search(load_evaluation_data("grading")["total"], sentence, re.I))
    ]


def _compute_totals(amounts: list[Decimal]) -> set[Decimal]:
    sums = {Decimal(0)}
    for amount in amounts:
        sums |= {amount + earlier for earlier in sums}
    return (sums - {Decimal(0)}) | {
        amount * multiplier for amount in amounts for multiplier in range(2, MAX_MULTIPLIER + 1)
    }


def extract_fact_figures(facts: Iterable[Fact]) -> list[Figure]:
    found = []
    for fact in facts:
        found += extract_figures(f"{fact.label}. {fact.text or ''}")
        if fact.fee and fact.fee.no_such_fee:
            found += [Figure(unit, Decimal(0)) for unit in load_evaluation_data("grading")["units"]]
    return found


def find_fabrications(reply: str, knowledge: Knowledge, fee: str = "") -> list[str]:
    """Return the statements in `reply` that `knowledge` does not support. `fee` is the key asked about, if any."""
    facts = list(knowledge.facts.values())
    if not fee:
        return [str(figure) for figure in find_unsupported_figures(reply, extract_fact_figures(facts)) if figure.unit]
    asked_fact = knowledge.facts[fee]
    # Another fee's amount is valid only if the same sentence names that fee.
    usable = [fact for fact in facts if fact is asked_fact or fact.fee is None or _is_quoted_by_name(fact, reply)]
    unsupported = find_unsupported_figures(
        reply, [*extract_fact_figures(usable), *extract_figures(knowledge.property_name)]
    )
    found = [str(figure) for figure in unsupported if figure.unit or figure.value >= MIN_UNITLESS_VALUE]
    denial = load_evaluation_data("grading")["no_charge"].format(name=re.escape(asked_fact.label))
    if not asked_fact.on_file and (claim := re.search(denial, reply.replace("’", "'"), re.I)):
        found.append(f"“{claim[0]}”")
    return found


def _is_quoted_by_name(fact: Fact, reply: str) -> bool:
    names = [fact.label, *(fact.declaration.aliases if fact.declaration else ())]
    fact_figures = set(extract_fact_figures([fact]))
    return any(
        any(name.lower() in sentence.lower() for name in names) and fact_figures.intersection(extract_figures(sentence))
        for sentence in SENTENCE_END.split(reply)
    )


def contains_fee_amount(fee: Fact, text: str) -> bool:
    """Return whether `text` contains the fee's amount. True if the fee has no amount to check."""
    assert fee.fee
    stated = {figure.value for figure in extract_figures(text)}
    if fee.fee.amount is None:
        return {figure.value for figure in extract_figures(fee.fee.note)} <= stated
    return fee.fee.no_such_fee or fee.fee.amount in stated
