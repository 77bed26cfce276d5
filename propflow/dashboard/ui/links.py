"""A link to an item of any `SubjectKind`."""

from dataclasses import dataclass

from conversations.models import SubjectKind
from conversations.references import URL_PREFIXES


@dataclass(frozen=True)
class Link:
    kind: str
    id: int
    title: str = ""  # Overrides the default label.
    detail: str = ""

    @property
    def label(self) -> str:
        default_label = (
            f"WO-{self.id}" if self.kind == SubjectKind.WORK_ORDER else f"{SubjectKind(self.kind).label} {self.id}"
        )
        return self.title or default_label

    @property
    def url(self) -> str:
        return f"/{URL_PREFIXES[SubjectKind(self.kind)]}/{self.id}/"
