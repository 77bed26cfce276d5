from conversations.handoffs.service import open_hand_off
from conversations.models import Conversation, HandOff, Message


def create_unanswered_question(property, text="How much is it?", *, facts=(), topics=(), **conversation_fields):
    """Create a conversation, a message and a NOT_ON_FILE hand-off for it."""
    number = Conversation.objects.count()
    conversation = Conversation.objects.create(
        property=property, channel="sms", address=f"+1720555{number:04}", **conversation_fields
    )
    message = Message.objects.create(conversation=conversation, source="twilio", external_id=f"ask{number}", text=text)
    return open_hand_off(conversation, HandOff.Reason.NOT_ON_FILE, message=message, facts=facts, topics=topics)
