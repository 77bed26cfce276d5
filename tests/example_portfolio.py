"""Loads the example portfolio once in each test process, and inserts a copy of its rows after that."""

from io import BytesIO

import time_machine
from django.apps import apps

from knowledge.portfolio.loading import load_portfolio
from knowledge.portfolio.models import Person, Property
from propflow.data.tables import insert_batch, iter_row_batches
from propflow.evals.scenarios import PORTFOLIO

_cached_batches = []


def load_example_portfolio():
    """Call it in a transaction. Cached rows have fixed ids and timestamps, so they need empty tables and real time."""
    if time_machine.escape_hatch.is_travelling() or Property.objects.exists() or Person.objects.exists():
        load_portfolio(PORTFOLIO)
    elif _cached_batches:
        for model, batch in _cached_batches:
            insert_batch(model, BytesIO(batch))
    else:
        empty_models = [each for each in apps.get_models(include_auto_created=True) if not each._base_manager.exists()]
        load_portfolio(PORTFOLIO)
        _cached_batches.extend((model, batch) for model in empty_models for _, batch in iter_row_batches(model))
