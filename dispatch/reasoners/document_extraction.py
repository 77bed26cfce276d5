"""Extraction of proposals from a document, by Claude if it is configured and responds, and otherwise by rules."""

import json
import logging
from collections.abc import Sequence
from pathlib import PurePath

from pydantic import BaseModel, field_validator

from conversations.normalization import normalize_text
from dispatch.reasoners.choose import is_claude_configured
from dispatch.reasoners.claude import prompt_data
from dispatch.reasoners.claude.client import ClaudeError, query_claude
from dispatch.reasoners.guard import has_matching_figure
from dispatch.reasoners.guard.amounts import FigureKind, extract_figures
from knowledge.fees import Declaration, Fee, Frequency, fee_fields
from knowledge.intake import rule_extractor
from knowledge.intake.layout import Passage, split_passages
from knowledge.intake.models import Document, Proposal
from knowledge.intake.patterns import get_pattern
from knowledge.intake.proposals import (
    build_custom_fee_proposal,
    build_fee_proposal,
    build_section_proposals,
    store_document,
)
from knowledge.intake.text_extraction import extract_document_text
from knowledge.intake.values import parse_document_fee
from knowledge.portfolio.models import Property, User

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 45  # The upload request blocks until extraction ends.
MAX_TOKENS = 8000


class ExtractedFee(BaseModel):
    name: str
    value: str
    frequency: Frequency
    mandatory: bool
    passages: list[int]

    @field_validator("frequency", mode="before")
    @classmethod
    def convert_to_lowercase(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value


class ExtractedSection(BaseModel):
    title: str
    passages: list[int]


# Passages are referenced by number, so that a proposal can quote only the document's text.
class ExtractionResult(BaseModel):
    fees: list[ExtractedFee]
    sections: list[ExtractedSection]


def import_document(property: Property, name: str, data: bytes, user: User | None) -> Document:
    """Store pending proposals, or raise a ValidationError for an unreadable file. Call it outside a transaction."""
    passages = split_passages(extract_document_text(name, data))
    title = PurePath(name).stem.replace("_", " ").replace("-", " ").strip().capitalize() or "Policies"
    proposals, engine = rule_extractor.extract_proposals(passages, title), "local"
    if is_claude_configured() and (claude_proposals := _request_claude_proposals(passages, proposals)):
        proposals, engine = claude_proposals, "claude"
    return store_document(property, name, proposals, engine=engine, user=user)


def _request_claude_proposals(passages: Sequence[Passage], rule_proposals: Sequence[Proposal]) -> list[Proposal]:
    keys = "\n".join(f"{field.name}: {field.label}. {field.description}" for field in fee_fields())
    numbered = [{"number": number, "under": each.heading, "text": each.text} for number, each in enumerate(passages)]
    system, prompt = (
        prompt_data.load_prompt_data("document_extraction")["system"].format(fees=keys),
        json.dumps(numbered, ensure_ascii=False),
    )
    try:
        extracted = query_claude(system, prompt, ExtractionResult, timeout=TIMEOUT_SECONDS, max_tokens=MAX_TOKENS)
    except ClaudeError as error:
        logger.warning("Claude failed (%s), so the rule extractor read the document.", error.code)
        return []

    def get_passage_texts(numbers: list[int]) -> list[str]:
        return [passages[number].text for number in sorted(set(numbers)) if 0 <= number < len(passages)]

    proposals = []
    for fee in extracted.fees:
        verified = _build_verified_fee_proposal(fee, "\n".join(get_passage_texts(fee.passages)))
        proposals += [verified] if verified else [each for each in rule_proposals if each.key == fee.name.lower()]
    titles = dict.fromkeys(section.title for section in extracted.sections if section.title.strip())
    for title in titles:
        numbers = [number for section in extracted.sections if section.title == title for number in section.passages]
        proposals += build_section_proposals(title, get_passage_texts(numbers))
    return proposals


def _build_verified_fee_proposal(extracted: ExtractedFee, passage: str) -> Proposal | None:
    field = next((field for field in fee_fields() if field.name == extracted.name.lower()), None)
    declaration = field.declaration if field else Declaration(extracted.name)
    fee = parse_document_fee(extracted.value, declaration.measure)
    if not (fee and extracted.name.strip() and _is_stated(fee, declaration, passage)):
        return None
    if field:
        return build_fee_proposal(field, fee, passage)
    return build_custom_fee_proposal(
        extracted.name, fee, passage, frequency=extracted.frequency, mandatory=extracted.mandatory
    )


def _is_stated(fee: Fee, declaration: Declaration, passage: str) -> bool:
    stated = extract_figures(passage)
    if fee.no_such_fee and not (get_pattern("denial").search(passage) or any(each.value == 0 for each in stated)):
        return False
    figures = [each for each in extract_figures(fee.describe(declaration) or "") if each.kind != FigureKind.HARMLESS]
    if not figures:
        return normalize_text(fee.note) in normalize_text(passage)
    bare = {each.value for each in stated if each.kind == FigureKind.BARE}  # A table may put "$" only in its header.
    return all(has_matching_figure(figure, stated) or figure.value in bare for figure in figures)
