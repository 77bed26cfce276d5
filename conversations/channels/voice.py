"""Calls answered by an ElevenLabs agent. The agent transcribes and speaks; the dispatcher makes every decision."""

import hashlib
import hmac
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from django.conf import settings
from django.utils import timezone
from pydantic import Field

from conversations.channels.base import Adapter, ExtractedText, Ignored, Payload, matches_secret
from conversations.data import DATA_DIRECTORY
from conversations.inbound.inbox import InboundPackage, find_property_id, normalize_sender, store_inbound_message
from conversations.models import Channel, Header, Message, Source
from knowledge.data_files import load_toml
from knowledge.facts import AVAILABILITY, CONCESSIONS, DETAILS, load_knowledge
from knowledge.portfolio.models import Property
from knowledge.prompt_context import MISSING_VALUE_TEXT, render_fees, render_knowledge

PROMPT_PATH = Path(__file__).with_name("voice_prompt.md")
SIGNATURE_TOLERANCE_SECONDS = 30 * 60
FACT_VARIABLES = (CONCESSIONS, AVAILABILITY, *DETAILS)
FILLER_WORDS = frozenset(load_toml(DATA_DIRECTORY, "text_extraction")["calls"]["courtesies"].split())
CallId = Annotated[str, Field(pattern=r"^[!-~]{1,128}$")]


class Voice(Adapter):
    channel = Channel.VOICE
    required_settings = ("ELEVENLABS_WEBHOOK_SECRET", "ELEVENLABS_TOOL_SECRET")
    webhook_path = "elevenlabs"
    sender_verifiable = False
    reply_channel = Channel.SMS
    is_synchronous = True
    is_instant_messaging = False
    title = "Calls (ElevenLabs)"

    def get_property_address(self, property: Property) -> str:
        return property.sms or ""

    def extract_text(self, message: Message) -> ExtractedText:
        return ExtractedText("") if message.is_duplicate_transcript else super().extract_text(message)


class Initiation(Payload):
    called_number: str | None = None


class ToolCall(Payload):
    conversation_id: CallId
    called_number: str
    caller_id: str | None = None
    words: str = Field(min_length=1)
    domain: str | None = None


class Turn(Payload):
    role: str
    message: str | None = None


class PhoneCall(Payload):
    external_number: str | None = None
    agent_number: str | None = None


class Metadata(Payload):
    phone_call: PhoneCall | None = None


class Analysis(Payload):
    data_collection_results: dict[str, dict[str, Any]] | None = None


class Call(Payload):
    conversation_id: CallId
    transcript: list[Turn] | None = None
    metadata: Metadata | None = None
    analysis: Analysis | None = None


class Event(Payload):
    type: str


class Transcription(Payload):
    data: Call


def has_valid_signature(body: bytes, header: str) -> bool:
    fields = dict(field.strip().partition("=")[::2] for field in header.split(","))
    timestamp, secret = fields.get("t", ""), settings.ELEVENLABS_WEBHOOK_SECRET
    if not (secret and timestamp.isascii() and timestamp.isdigit() and len(timestamp) < 12):
        return False
    expected = hmac.new(secret.encode(), f"{timestamp}.".encode() + body, hashlib.sha256).hexdigest()
    is_recent = abs(timezone.now().timestamp() - int(timestamp)) <= SIGNATURE_TOLERANCE_SECONDS
    return is_recent and matches_secret(fields.get("v0", ""), expected)


def build_dynamic_variables(called_number: str) -> dict[str, str]:
    """Return public values only, since caller ID can be forged. Every key is present: a missing one fails the call."""
    variables = dict.fromkeys(("pricing_fees", "property_knowledge", *FACT_VARIABLES), MISSING_VALUE_TEXT)
    property = Property.objects.filter(sms=normalize_sender(called_number)).first() if called_number else None
    if property is None:
        return {**variables, "property_name": "the property"}
    knowledge = load_knowledge(property)
    return {
        "property_name": property.name,
        "pricing_fees": render_fees(knowledge),
        # The agent has no lookup tool, so nothing is left out of the block.
        "property_knowledge": render_knowledge(knowledge, max_characters=100_000),
        **{key: knowledge.facts[key].text or MISSING_VALUE_TEXT for key in FACT_VARIABLES},
    }


def handle_tool_call(call: ToolCall) -> Message:
    """Store the caller's latest utterance. A repeat of the same text returns the stored message."""
    external_id = f"{call.conversation_id}:{hashlib.sha256(call.words.encode()).hexdigest()[:16]}"
    phone_call = PhoneCall(external_number=call.caller_id, agent_number=call.called_number)
    package = _build_package(call.conversation_id, external_id, phone_call, call.words, call.domain)
    return store_inbound_message(package) or Message.objects.get(source=Source.ELEVENLABS, external_id=external_id)


def handle_transcript(body: bytes) -> Message | Ignored:
    """Store the caller's turns. The agent's are dropped, since they may include "if you smell gas"."""
    if Event.parse(body).type != "post_call_transcription":
        return Ignored("not a transcript")
    call = Transcription.parse(body).data
    turns = [turn.message.strip() for turn in call.transcript or [] if turn.role == "user" and turn.message]
    text = "\n".join(turn for turn in turns if turn.strip(". "))  # Silence is transcribed as "...".
    if not text:
        return Ignored("the caller said nothing")
    phone_call = (call.metadata and call.metadata.phone_call) or PhoneCall()
    collected = (call.analysis and call.analysis.data_collection_results) or {}
    domain = collected.get("domain", {}).get("value")
    package = _build_package(call.conversation_id, f"{call.conversation_id}:transcript", phone_call, text, domain)
    if _is_duplicate_transcript(package, call.conversation_id):
        package = replace(package, headers={**package.headers, Header.DUPLICATE_TRANSCRIPT: "true"})
    return store_inbound_message(package) or Ignored("already received")


def _is_duplicate_transcript(transcript: InboundPackage, call_id: str) -> bool:
    """Whether tool calls already delivered every sentence of `transcript` that is not only `FILLER_WORDS`."""
    calls = Message.objects.filter(
        conversation__address=transcript.sender, conversation__property=transcript.property_id
    )
    tool_texts = [
        _normalize_text(body) for body in calls.filter(headers__call_id=call_id).values_list("body", flat=True)
    ]
    sentences = map(_normalize_text, re.split(r"[.!?\n]", transcript.body))
    return bool(tool_texts) and all(
        FILLER_WORDS.issuperset(sentence.split()) or any(sentence in text for text in tool_texts)
        for sentence in sentences
    )


def _normalize_text(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text.lower()), ""])


def _build_package(call_id: str, external_id: str, phone_call: PhoneCall, text: str, domain: object) -> InboundPackage:
    caller = normalize_sender(phone_call.external_number or "")
    called = phone_call.agent_number or ""
    return InboundPackage(
        channel=Channel.VOICE,
        source=Source.ELEVENLABS,
        external_id=external_id,
        # Callers who withhold their number must not share one conversation.
        sender=caller if caller.startswith("+") and caller[1:].isdigit() else f"withheld:{call_id}",
        recipient=called,
        property_id=find_property_id(called) if called else None,
        body=text,
        headers={Header.CALL_ID: call_id},
        hint="maintenance" if str(domain).strip().lower() == "maintenance" else "",
    )
