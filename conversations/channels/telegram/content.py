"""Telegram content other than text and photos, formatted as text where possible."""

from typing import Any

from conversations.channels.base import Payload


class Location(Payload):
    latitude: float
    longitude: float


class Venue(Payload):
    title: str = ""
    address: str = ""


class Contact(Payload):
    phone_number: str
    first_name: str = ""
    last_name: str = ""
    user_id: int | None = None


class TextItem(Payload):
    text: str = ""


class Poll(Payload):
    question: str = ""
    options: list[TextItem] = []


class Checklist(Payload):
    title: str = ""
    tasks: list[TextItem] = []


class Sticker(Payload):
    emoji: str = ""


class Content(Payload):
    location: Location | None = None
    venue: Venue = Venue()  # Comes with a location.
    contact: Contact | None = None
    poll: Poll | None = None
    checklist: Checklist | None = None
    sticker: Sticker | None = None
    dice: Sticker | None = None
    voice: Any = None
    audio: Any = None
    video: Any = None
    video_note: Any = None
    story: Any = None
    paid_media: Any = None
    game: Any = None
    invoice: Any = None

    def format_as_text(self) -> str:
        if location := self.location:
            link = f"https://www.google.com/maps/place/{location.latitude:.6f},{location.longitude:.6f}"
            return _format_labeled_values("Location", self.venue.title, self.venue.address, link)
        if contact := self.contact:
            return _format_labeled_values(
                "Contact contact", f"{contact.first_name} {contact.last_name}".strip(), contact.phone_number
            )
        if self.poll:
            return _format_labeled_values("Poll", self.poll.question, *(each.text for each in self.poll.options))
        if self.checklist:
            return _format_labeled_values(
                "Checklist", self.checklist.title, *(each.text for each in self.checklist.tasks)
            )
        sticker = self.sticker or self.dice
        return sticker.emoji if sticker else ""

    def is_unreadable(self) -> bool:
        recordings = (self.voice, self.audio, self.video, self.video_note, self.story, self.paid_media)
        return any((*recordings, self.game, self.invoice, self.sticker and not self.sticker.emoji))


def _format_labeled_values(kind: str, *values: str) -> str:
    return f"{kind}: {', '.join(filter(None, values))}"
