"""Groups a trace's decisions into ladder runs, with one step per rung."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dispatch.decision_fields import ContextChange, LadderEntry
from dispatch.models import DispatchDecision, Rung
from propflow.dashboard.ui.links import Link

QUESTIONS = {
    Rung.SAFETY: "Is it an emergency, an opt-out, or something that nobody wrote to be answered?",
    Rung.IDENTITY: "Who is writing, by today's roles and leases, and may Clara speak?",
    Rung.DOMAIN: "What is it about? The conversation's state is tried first, then the reasoner.",
    Rung.WORKFLOW: "Is it new work, or more on something that is open?",
    Rung.DEFAULT: "Is it a tour, a promise, or a question that is on file?",
}
NOTES = {
    "screened": "screened on arrival",
    "state": "read from the conversation's state",
    "classified": "read by the reasoner",
    "hint": "read by the reasoner, with a hint",
    "roles and leases": "checked roles and leases",
}


@dataclass(frozen=True)
class RungStep:
    key: str  # The value of the `step` query parameter.
    rung: Rung
    entry: LadderEntry
    routings: list[DispatchDecision]  # The decisions made at this rung.
    ladder_run: LadderRun

    @property
    def question(self) -> str:
        return QUESTIONS[self.rung]

    @property
    def state(self) -> str:
        return "decided" if self.routings else "ran" if self.entry.ran else "skipped"

    @property
    def note(self) -> str:
        if self.entry.ran:
            return NOTES.get(self.entry.note, self.entry.note)
        if self.routings:
            return "picked up here" if self.ladder_run.is_later else "settled along with another rung"
        return "skipped: " + ("no new message" if self.ladder_run.is_later else self.entry.note)


@dataclass
class LadderRun:
    """One run of the ladder: the message's own, or a later one with the same trace id, such as a timeout."""

    number: int
    rows: list[DispatchDecision] = field(default_factory=list)

    @property
    def is_later(self) -> bool:
        return self.number > 1

    @property
    def first(self) -> DispatchDecision:
        return self.rows[0]

    @property
    def context(self) -> dict[str, Link | None]:
        change = self.first.context_change or ContextChange(None, None)
        return {"before": change.before and Link(*change.before), "after": change.after and Link(*change.after)}

    @property
    def steps(self) -> list[RungStep]:
        entries = {entry.rung: entry for entry in self.first.ladder_entries}
        return [
            RungStep(
                f"{rung.value}-{self.number}" if self.is_later else rung.value,
                rung,
                entries.get(rung.value, LadderEntry(rung.value, ran=False, ms=0, note="not recorded")),
                [row for row in self.rows if row.rung == rung],
                self,
            )
            for rung in Rung
        ]


def group_ladder_runs(rows: Sequence[DispatchDecision]) -> list[LadderRun]:
    """Split `rows` into runs. A row with a non-empty `ladder` starts a new run."""
    ladder_runs: list[LadderRun] = []
    for row in rows:
        if row.ladder or not ladder_runs:
            ladder_runs.append(LadderRun(len(ladder_runs) + 1))
        ladder_runs[-1].rows.append(row)
    return ladder_runs
