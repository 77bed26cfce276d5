"""The text that the sender newly wrote, as the message's channel defines it."""

from conversations.channels.base import ExtractedText
from conversations.channels.registry import get_adapter
from conversations.models import Message


def extract_message_text(message: Message) -> ExtractedText:
    return get_adapter(message.channel).extract_text(message)
