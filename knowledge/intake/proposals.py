"""Build and store proposals. Both extractors use these builders, so every proposal passes validation."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from knowledge.fees import MAX_NOTE_LENGTH, Fee, FeeField, Frequency, fee_fields
from knowledge.intake.models import Document, Proposal
from knowledge.intake.values import detect_frequency
from knowledge.models import MAX_SECTION_LENGTH
from knowledge.portfolio.models import Property, User

MAX_PROPOSALS = 300
MAX_NAME_LENGTH = 100
MONTHLY_SUFFIX = " (monthly)"


def build_fee_proposal(field: FeeField, fee: Fee, passage: str) -> Proposal:
    # A note-only fee is quoted verbatim, so the note must state its frequency.
    is_monthly_terms = field.frequency == Frequency.MONTH and fee.amount is None and "$" in fee.note
    if (
        is_monthly_terms
        and detect_frequency(fee.note) == Frequency.ONCE
        and len(fee.note + MONTHLY_SUFFIX) <= MAX_NOTE_LENGTH
    ):
        fee = Fee(note=fee.note + MONTHLY_SUFFIX)
    value = fee.as_input(field.measure)
    return Proposal(kind=Proposal.Kind.FEE, key=field.name, label=field.label, value=value, passage=passage)


def build_custom_fee_proposal(name: str, fee: Fee, passage: str, **terms: Any) -> Proposal:
    """`terms` holds the `frequency` and `mandatory` field values."""
    name = " ".join(name.split())[:MAX_NAME_LENGTH]
    for field in fee_fields():
        if field.label.casefold() == name.casefold():
            return build_fee_proposal(field, fee, passage)
    kind = Proposal.Kind.CUSTOM_FEE
    return Proposal(kind=kind, key=f"custom:{name}", label=name, value=fee.as_input(), passage=passage, **terms)


def build_section_proposals(title: str, paragraphs: Iterable[str]) -> list[Proposal]:
    """Return one proposal, or several if the text exceeds `MAX_SECTION_LENGTH`."""
    remaining, proposals = "\n".join(paragraphs), list[Proposal]()
    while remaining:
        split_index = (
            len(remaining)
            if len(remaining) <= MAX_SECTION_LENGTH
            else remaining.rfind(" ", 0, MAX_SECTION_LENGTH) + 1 or MAX_SECTION_LENGTH
        )
        body, remaining = remaining[:split_index].strip(), remaining[split_index:]
        label = " ".join(title.split())[:MAX_NAME_LENGTH] + (f" ({len(proposals) + 1})" if proposals else "")
        kind = Proposal.Kind.SECTION
        proposals.append(Proposal(kind=kind, key=f"section:{label}", label=label, value=body, passage=body))
    return proposals


@transaction.atomic
def store_document(
    property: Property, name: str, proposals: Sequence[Proposal], *, engine: str, user: User | None
) -> Document:
    """Store the document and its proposals, deduplicated by key and value. Conflicting values are all kept."""
    distinct: dict[tuple[str, str], Proposal] = {}
    for proposal in proposals:
        distinct.setdefault((proposal.key.casefold(), proposal.value), proposal)
    if len(distinct) > MAX_PROPOSALS:
        raise ValidationError(f"This document holds over {MAX_PROPOSALS} fees and policies. Upload it in parts.")
    document = Document.objects.create(property=property, name=name[-200:], engine=engine, uploaded_by=user)
    for proposal in distinct.values():
        proposal.document = document
    Proposal.objects.bulk_create(distinct.values())
    return document
