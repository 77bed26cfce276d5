"""The conversation history that a reasoner receives."""

from conversations.models import Conversation
from conversations.state import query_visible_history
from knowledge.portfolio.models import Address, Person


def test_reassigned_number_has_no_previous_history(driver):
    phone = driver.send_message("tasha", "the cabinet door fell off, and my key is under the mat").message.sender
    Address.objects.filter(value=phone).update(person=Person.objects.get(key="bill"))
    driver.send_message(phone, "hello")
    inbound, outbound = query_visible_history(Conversation.objects.get(address=phone))
    assert [each.text for each in inbound] == ["hello"]
    assert ["WO-" in each.body for each in outbound] == [False]
