"""Compares a residency claim with the property's leases."""

import sys
from dataclasses import dataclass

from django.db.models import prefetch_related_objects

from conversations.models import Verification
from dispatch.nlp.text import tokenize_text
from dispatch.nlp.unit_labels import normalize_unit_label
from dispatch.work.verification import LeaseMatch, rank_leases
from knowledge.portfolio.directory import split_phones_and_emails
from knowledge.portfolio.models import Address

NAME_SIMILARITY_THRESHOLD = 0.75
MAX_COMPARISONS = 8


@dataclass(frozen=True)
class Comparison:
    match: LeaseMatch
    claim: Verification

    @property
    def name(self) -> list[tuple[str, bool]]:
        """Return (word, is_missing) for each word of the lease holder's name, compared with the claimed name."""
        claimed_words = set(tokenize_text(self.claim.claimed_name))
        return [
            (word, bool(claimed_words) and not claimed_words >= set(tokenize_text(word)))
            for word in self.match.lease.person.name.split()
        ]

    @property
    def name_badge(self) -> tuple[str, str]:
        if sorted(tokenize_text(self.claim.claimed_name)) == sorted(tokenize_text(self.match.lease.person.name)):
            return "Same name", "green"
        return (
            ("Similar name", "yellow")
            if self.match.name_likeness >= NAME_SIMILARITY_THRESHOLD
            else ("Different name", "red")
        )

    @property
    def contacts(self) -> tuple[list[Address], list[Address]]:
        return split_phones_and_emails(self.match.lease.person.addresses.all())


def compare_leases(claim: Verification, search: str = "") -> list[Comparison]:
    """Return the leases that match `search`, or that resemble the claim if it is empty, best match first."""
    ranked = rank_leases(claim, sys.maxsize)
    if search:
        matches = [match for match in ranked if _matches_search(match, search)]
    else:
        matches = [match for match in ranked if match.same_unit or match.name_likeness >= NAME_SIMILARITY_THRESHOLD]
    prefetch_related_objects([match.lease.person for match in matches[:MAX_COMPARISONS]], "addresses")
    return [Comparison(match, claim) for match in matches[:MAX_COMPARISONS]]


def _matches_search(match: LeaseMatch, search: str) -> bool:
    name, unit = " ".join(tokenize_text(match.lease.person.name)), normalize_unit_label(match.lease.unit.number)
    return unit == normalize_unit_label(search) or all(
        word in name or word in unit.lower() for word in tokenize_text(search)
    )
