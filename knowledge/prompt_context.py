"""Render knowledge for model prompts. The output is deterministic, which prompt caching requires."""

from knowledge.facts import AVAILABILITY, Fact, Knowledge

MISSING_VALUE_TEXT = "not on file"
MAX_CHARACTERS = 4000  # About 1,000 tokens.


def render_fact(fact: Fact) -> str:
    """Render on a single line, so that user-entered text cannot inject another fact."""
    line = f"{fact.key}: {fact.text or MISSING_VALUE_TEXT}"
    if fact.on_file and fact.declaration and fact.fee and not fact.fee.no_such_fee:
        if fact.is_custom:
            line += ", mandatory" if fact.declaration.mandatory else ", optional"
        elif fact.declaration.refundable and "refund" not in fact.fee.note.lower():
            line += ", refundable"
    return " ".join(line.split())


def split_facts_at_limit(knowledge: Knowledge, max_characters: int = MAX_CHARACTERS) -> tuple[list[Fact], list[Fact]]:
    """Return (facts within `max_characters`, overflow served by the lookup tool). Availability is excluded."""
    included: list[Fact] = []
    overflow: list[Fact] = []
    facts = [fact for fact in knowledge.facts.values() if fact.key != AVAILABILITY]
    remaining = max_characters - sum(
        len(render_fact(fact)) + 1 for fact in facts if not (fact.is_custom or fact.is_section)
    )
    for fact in facts:
        size = len(render_fact(fact)) + 1 if fact.is_custom or fact.is_section else 0
        if size and size > remaining:
            overflow.append(fact)
        else:
            included.append(fact)
            remaining -= size
    return included, overflow


def render_knowledge(knowledge: Knowledge, max_characters: int = MAX_CHARACTERS) -> str:
    """Render the PROPERTY KNOWLEDGE block. Availability changes too often to cache, so a tool serves it."""
    included, overflow = split_facts_at_limit(knowledge, max_characters)
    lines = [f"PROPERTY KNOWLEDGE: {knowledge.property_name}", *map(render_fact, included)]
    if overflow:
        lines.append("Also on file, look up by key: " + "; ".join(fact.key for fact in overflow))
    return "\n".join(lines)


def render_fees(knowledge: Knowledge) -> str:
    """Render the fees by label, for the voice agent."""
    return "\n".join(f"{fact.label}: {fact.text or MISSING_VALUE_TEXT}" for fact in knowledge.fees)
