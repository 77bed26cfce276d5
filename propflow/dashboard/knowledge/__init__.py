"""Knowledge views: the grid of all properties and the tabs of one property."""

from propflow.dashboard.knowledge import (
    answers,
    clara,
    documents,
    editors,
    facts,
    grid,
    history,
    saved_questions,
    spreadsheets,
)

urlpatterns = [
    pattern
    for module in (grid, spreadsheets, facts, editors, answers, saved_questions, documents, clara, history)
    for pattern in module.urlpatterns
]
