"""Detection of a technician's report that a job is complete, as opposed to a progress update."""

import re

from dispatch.nlp import patterns
from dispatch.nlp.clauses import split_clauses
from dispatch.nlp.entities import extract_entities
from dispatch.nlp.text import tokenize_text

CLAUSE_END = re.compile(r"(?<=[.,;!?\n])(?!\d)| (?=(?:but|and(?! running)|though|except|pero|y|-) )", re.I)


def is_completion_report(text: str) -> bool:
    """Requires an outcome ("fixed", "no more drip") or an unqualified repair, with no later setback."""
    if patterns.contains_pattern(text, "unfinished") or patterns.contains_pattern(text, "future_fix"):
        return False
    every_clause = split_clauses(text[: patterns.MAX_SCAN_LENGTH], CLAUSE_END)
    clauses = [clause for clause in every_clause if not _is_irrelevant_clause(clause)]
    is_qualified = any(
        patterns.contains_pattern(each, "reservation") and not patterns.contains_pattern(each, "office_matter")
        for each in every_clause
    )
    for clause in reversed(clauses):  # Last clause first: an earlier fault is only the diagnosis.
        if patterns.contains_pattern(clause, "outcome") or patterns.matches_entire_text(clause, "done"):
            return True
        if patterns.contains_pattern(clause, "setback"):
            return False
        if patterns.contains_pattern(clause, "repair_made"):
            if not is_qualified:
                return True
        elif tokenize_text(clause) and not any(
            patterns.contains_pattern(clause, marker) for marker in ("in_the_past", "cleanup")
        ):
            if extract_entities(clause).is_faulty:
                return False
            is_qualified = True  # "Snaked it and hit something hard."
    return False


def _is_irrelevant_clause(clause: str) -> bool:
    is_paperwork = patterns.contains_pattern(clause, "office_matter") and not patterns.contains_pattern(
        clause, "outcome"
    )
    return clause.endswith("?") or is_paperwork or patterns.contains_pattern(clause, "not_the_job")
