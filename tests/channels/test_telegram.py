import pytest

from conversations.models import Message, Outbound, Photo, Verification
from dispatch.pipeline import verification
from dispatch.work.models import WorkOrder
from dispatch.work.verification import rank_leases, revoke_claim
from knowledge.portfolio.models import Address, User
from tests.channels.drivers import CHAT_ID, PHONE, build_image_bytes, run_pending_jobs
from tests.fakes.telegram import TOKEN, build_update

QUESTION = "How much is the late fee?"


def test_unknown_sender_gets_share_button_and_own_contact_identifies_them(chat, telegram):
    assert chat.send_message("/start").conversation.tier == "prospect"
    assert telegram.sent[0]["reply_markup"]["keyboard"][0][0]["request_contact"]
    assert "contact_shared" in chat.share_contact().headers
    assert chat.send_message(QUESTION).conversation.tier == "resident"
    assert telegram.sent[-1]["reply_markup"] == {"remove_keyboard": True}


@pytest.mark.parametrize("owner", [None, CHAT_ID + 1])
def test_another_persons_contact_does_not_identify_sender(chat, owner):
    chat.share_contact(owner=owner)
    assert chat.send_message(QUESTION).conversation.tier == "prospect"


def test_removing_the_phone_unlinks_the_chat(chat):
    chat.share_contact()
    Address.objects.filter(value=PHONE).delete()
    assert chat.send_message(QUESTION).conversation.tier == "prospect"


def test_sharing_new_number_replaces_old_link(chat):
    chat.share_contact()
    chat.share_contact("+15125550777")
    assert chat.send_message(QUESTION).conversation.tier == "prospect"


@pytest.mark.parametrize("captioned", [0, 1, 2])
def test_album_is_one_message_for_any_caption_position(chat, telegram, clock, captioned):
    chat.share_contact()
    items = []
    for number in range(3):
        telegram.files[f"large{number}"] = build_image_bytes()
        sizes = [{"file_id": f"large{number}", "width": 800}, {"file_id": "small", "width": 90}]
        caption = "The oven door is broken" if number == captioned else ""
        items.append(build_update(CHAT_ID, photo=sizes, caption=caption, media_group_id="1357"))
    for item in items + items:
        chat.post(item)
        run_pending_jobs()
    clock.shift(3)
    run_pending_jobs()
    album = Message.objects.get(headers__has_key="album")
    assert (album.text, album.photo_count, album.replies.count()) == ("The oven door is broken", 3, 1)
    assert [photo.status for photo in album.photos.all()] == ["stored"] * 3


def test_edit_is_processed_only_when_text_changed(chat):
    chat.send_message("there is a smell", message_id=7)
    unchanged = chat.post(build_update(CHAT_ID, "edited_message", text="there is a smell", message_id=7))
    assert unchanged.json() == {"stored": False, "reason": "the edit changed no words"}
    chat.post(build_update(CHAT_ID, "edited_message", text="there is a smell of gas in my kitchen", message_id=7))
    run_pending_jobs()
    assert Outbound.objects.filter(kind="page").exists()


@pytest.mark.parametrize(
    "payload",
    [
        {"update_id": 1, "poll": {}},
        build_update(CHAT_ID, pinned_message={"message_id": 1}),
        build_update(CHAT_ID, text="hello", chat={"id": -100, "type": "group"}),
    ],
)
def test_other_updates_are_ignored_with_a_reason(chat, payload):
    assert chat.post(payload).json()["reason"]
    assert not Message.objects.exists()


LOCATION = {"latitude": 30.2672, "longitude": -97.7431}


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        ({"location": LOCATION}, "30.267200,-97.743100"),
        ({"location": LOCATION, "venue": {"title": "North lot", "address": "Elm Street"}}, "North lot, Elm Street"),
        ({"contact": {"phone_number": "+15125550177", "first_name": "Ana"}}, "Ana, +15125550177"),
        ({"poll": {"question": "Which day?", "options": [{"text": "Monday"}]}}, "Which day?, Monday"),
        ({"checklist": {"title": "Repairs", "tasks": [{"text": "Fan"}]}}, "Repairs, Fan"),
        ({"sticker": {"file_id": "s", "emoji": "👍"}}, "👍"),
    ],
)
def test_non_text_content_is_stored_as_text_and_answered(chat, content, kept):
    chat.share_contact()
    message = chat.send_message("", **content)
    assert kept in message.body and message.status == "done" and message.replies.exists()


@pytest.mark.parametrize("kind", ["voice", "story", "sticker"])
def test_unreadable_content_is_recorded_and_reply_requests_text(chat, kind):
    assert "in words" in chat.send_message("", **{kind: {"file_id": "v"}}).replies.get().body


@pytest.mark.parametrize("is_resident", [True, False])
def test_a_location_sent_after_an_emergency_reaches_the_responder(chat, is_resident):
    if is_resident:
        chat.share_contact()
    chat.send_message("I smell gas")
    chat.send_message("", location=LOCATION)
    assert "30.267200,-97.743100" in Outbound.objects.get(person__key="theo", kind="update").body


def test_live_location_updates_create_one_message(chat):
    chat.send_message("", location=LOCATION | {"live_period": 900}, message_id=7)
    chat.post(build_update(CHAT_ID, "edited_message", location=LOCATION | {"latitude": 30.3}, message_id=7))
    assert Message.objects.count() == 1


def test_rate_limited_send_waits_before_retry(chat, telegram, clock):
    telegram.fail(429, retry_after=40)
    chat.send_message(QUESTION)
    for seconds, delivered in ((39, 0), (1, 1)):
        clock.shift(seconds)
        run_pending_jobs()
        assert len(chat.list_delivered_texts()) == delivered


def test_send_is_not_retried_when_bot_is_blocked(chat, telegram):
    telegram.fail(403)
    assert chat.send_message(QUESTION).replies.get().status == "failed"


def test_failed_download_does_not_leak_token(chat, caplog):
    caplog.set_level("DEBUG")
    chat.send_message("", document={"file_id": "gone", "mime_type": "image/heic"})
    assert Photo.objects.get().status == "failed"
    assert TOKEN not in caplog.text + str([*Photo.objects.values(), *Message.objects.values()])


def test_revoking_verified_phone_unlinks_its_chat(sms, chat):
    admin, phone = User.objects.create(username="admin", access="admin"), "+15125550199"
    sms.send_message("This is Natasha Greer in 207", sender=phone)
    claim = Verification.objects.get()
    verification.confirm_claim(claim, rank_leases(claim)[0].lease, admin, method="called")
    chat.share_contact(phone)
    chat.send_message("The oven door is broken")
    revoke_claim(Verification.objects.get(), admin)
    assert WorkOrder.objects.get().conversation is None
    assert chat.send_message(QUESTION).conversation.tier == "prospect"
