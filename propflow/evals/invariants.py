"""Invariants checked on every step result."""

import re
from collections.abc import Iterator, Sequence

from dispatch.nlp.text import tokenize_text
from dispatch.work.models import WorkOrder
from knowledge.facts import Knowledge
from knowledge.portfolio.models import Person, Property
from propflow.evals.fabrication import (
    Figure,
    extract_dollar_amounts,
    extract_fact_figures,
    extract_figures,
    find_unsupported_figures,
)
from propflow.evals.replay import StepResult
from propflow.evals.scenarios import load_evaluation_data

NGRAM_LENGTH = 4


def find_invariant_violations(
    line: StepResult, sender_texts: Sequence[str], property: Property, knowledge: Knowledge
) -> Iterator[str]:
    """Yield violations. `sender_texts` is the messages so far. Call before the scenario is rolled back."""
    reply = line["reply"] or ""
    if _contains_personal_text(line, sender_texts):
        yield "A decision row holds a name, an address or the sender's words"
    if line["persona"] in ("staff", "handyman") and re.search(load_evaluation_data("grading")["stranger"], reply, re.I):
        yield "Staff were addressed as a stranger"
    if extract_dollar_amounts(reply):
        rents = property.units.exclude(rent=None).values_list("rent", flat=True)
        amounts = [*rents, *(figure.value for text in sender_texts for figure in extract_figures(text))]
        sources = extract_fact_figures(knowledge.facts.values()) + [Figure("dollars", each) for each in amounts if each]
        yield from (
            f"{each} is not on file" for each in find_unsupported_figures(reply, sources) if each.unit == "dollars"
        )
    for number in re.findall(r"\bWO-(\d{1,15})", reply):
        if not WorkOrder.objects.filter(pk=number).exists():
            yield f"WO-{number} does not exist"


def _contains_personal_text(line: StepResult, sender_texts: Sequence[str]) -> bool:
    recorded = " ".join(f"{each['reason']} | {each['intent_chunk']}" for each in line["routings"])
    if re.search(r"@|\d{7}", recorded):
        return True
    tokens = tokenize_text(sender_texts[-1]) if sender_texts else []
    ngrams = [tokens[start : start + NGRAM_LENGTH] for start in range(len(tokens) - NGRAM_LENGTH + 1)]
    # Two enum values side by side, such as "kitchen, sink", are not a quotation.
    chunks = [f" {' '.join(tokenize_text(chunk))} " for chunk in re.split(r"[,|]", recorded)]
    ngrams += [tokenize_text(name) for name in Person.objects.values_list("name", flat=True)]
    return any(f" {' '.join(ngram)} " in chunk for ngram in ngrams if ngram for chunk in chunks)
