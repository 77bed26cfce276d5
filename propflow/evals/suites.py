"""Scenario suites, and loading their portfolios into the temporary database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.db import transaction

from knowledge.facts import DETAILS
from knowledge.portfolio.loading import PortfolioError, load_entries, read_portfolio
from knowledge.portfolio.schema import PortfolioFile, PropertyEntry
from propflow.evals.engines import EvaluationError
from propflow.evals.models import Correction
from propflow.evals.scenarios import Scenario

KNOWLEDGE_KEYS = {"slug", "name", "pricing_details", "sections", "concessions", "units", *DETAILS}


@dataclass(frozen=True)
class Suite:
    portfolio: PortfolioFile
    scenarios: Sequence[Scenario]
    private: bool = True  # May contain real message text or property data.


def load_correction_suites() -> list[Suite]:
    return [
        Suite(PortfolioFile.model_validate(each.portfolio), [Scenario.model_validate(each.scenario)])
        for each in Correction.objects.order_by("id")
    ]


def read_evaluation_portfolio(path: Path) -> PortfolioFile:
    try:
        return read_portfolio(path)
    except PortfolioError as error:
        raise EvaluationError(f"{path}: {error}") from None


@contextmanager
def use_portfolio(portfolio: PortfolioFile, knowledge: PortfolioFile | None = None) -> Iterator[None]:
    """Load `portfolio`, and roll back on exit. `knowledge` overrides the facts of properties with the same slug."""
    slugs = {entry.slug for entry in portfolio.properties}
    changes = [
        PropertyEntry.model_validate(entry.model_dump(include=KNOWLEDGE_KEYS, exclude_unset=True))
        for entry in (knowledge.properties if knowledge else ())
        if entry.slug in slugs
    ]
    with transaction.atomic():
        try:
            load_entries(portfolio)
            load_entries(PortfolioFile(properties=changes))
        except PortfolioError as error:
            raise EvaluationError(f"The portfolio or knowledge file cannot be loaded: {error}") from None
        yield
        transaction.set_rollback(True)
