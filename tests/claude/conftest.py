from datetime import UTC, datetime

import pytest

from dispatch.lanes.registry import get_registry
from dispatch.reasoners.choose import get_reasoner
from dispatch.reasoners.types import Persona, ReasonerRequest
from knowledge.facts import load_knowledge


@pytest.fixture
def juniper_court(portfolio):
    return portfolio["juniper"]


@pytest.fixture
def interpret_text(claude, juniper_court):
    """Interpret `text` with `reasoner`, by default the fake Claude with local fallback."""

    def interpret_text(text, persona=Persona.LEASING, reasoner=None, **fields):
        now = fields.pop("now", datetime(2027, 3, 2, 11, tzinfo=UTC))
        request = ReasonerRequest(
            text,
            persona,
            "Juniper Court",
            now,
            catalog=get_registry().catalogs[persona],
            knowledge=lambda: load_knowledge(juniper_court),
            **fields,
        )
        return (reasoner or get_reasoner()).interpret(request)

    return interpret_text
