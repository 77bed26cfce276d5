from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.interpret.types import Answer, Intent
from dispatch.lanes.registry import get_registry
from dispatch.nlp import classifier
from dispatch.reasoners.local import answers
from dispatch.reasoners.local.clauses import MAX_CLAUSES
from dispatch.reasoners.local.engine import LocalReasoner
from dispatch.reasoners.local.features import extract_features
from dispatch.reasoners.local.intents import REPAIR_INTENTS, get_intent_classifier
from dispatch.reasoners.types import Persona, ReasonerRequest, WorkOrderSummary
from knowledge.facts import Knowledge

OCCUPANT_CLASSIFIER = get_intent_classifier(get_registry().catalogs[Persona.RESIDENT].example_files)
TOILET_ORDER = WorkOrderSummary(1, "Toilet runs all night", "204")
FAN_ORDER = WorkOrderSummary(2, "Ceiling fan wobbles", "112")
BOUND_ORDER = WorkOrderSummary(1, TOILET_ORDER.summary, "204", bound=True)
ORDER_WITH_QUESTION = WorkOrderSummary(1, TOILET_ORDER.summary, "204", question="Is 10am all right?")


def classify_text(text, persona=Persona.RESIDENT, **state):
    return LocalReasoner().interpret(
        ReasonerRequest(
            text,
            persona,
            "Elm Court",
            datetime(2027, 3, 2, tzinfo=UTC),
            catalog=get_registry().catalogs[persona],
            **state,
        )
    )


def classify_intents(text, persona=Persona.RESIDENT, **state):
    return [part.intent for part in classify_text(text, persona, **state).segments]


def resolve_intents_and_orders(text, *orders, persona=Persona.RESIDENT):
    return [(part.intent, part.work_order) for part in classify_text(text, persona, orders=orders).segments]


@pytest.fixture
def embedded(monkeypatch):
    OCCUPANT_CLASSIFIER.load_weights()
    texts, embed = [], classifier.embed_text
    monkeypatch.setattr(classifier, "embed_text", lambda text: texts.append(text) or embed(text))
    return texts


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("is anyone able to come unclog my tub", Intent.REPORT),
        ("Tenant states the ceiling leaks and the owner has been told", Intent.REPORT),
        ("how many days heads up do you need before I move", Intent.QUESTION),
        ("I'm putting in my notice for May", Intent.RENEWAL),
        ("my rent check hasn't cleared", Intent.OFFICE),
        ("I'd like a human please", Intent.PERSON),
        ("I've got a problem in my place", Intent.VAGUE_REPORT),
        ("my honda needs new brakes", Intent.OTHER),
        ("turn the bathroom fan on", Intent.OTHER),
        ("thanks a million", Intent.SMALL_TALK),
    ],
)
def test_a_residents_message_is_understood(text, intent):
    assert classify_intents(text) == [intent]


@pytest.mark.parametrize(
    "text",
    [
        "my dishwasher leaks and the floor is all wet",
        "the washer won't spin and my clothes are dripping",
        "the light in the fridge is out and the door doesn't seal",
        "the window is broken and the blinds are fine",
        "The oven won't heat. How soon can someone come? I have a dog.",
        "Hi there,\n\nI got back on Sunday and the refrigerator was making a strange noise. By Monday the milk had "
        "gone off. I moved everything to my neighbor's place. Could you send someone?\n\nThanks,\nJill\nAcme Bank",
    ],
)
def test_one_problem_is_one_part_however_it_is_told(text):
    assert classify_intents(text) == [Intent.REPORT]


@pytest.mark.parametrize(
    ("text", "second"),
    [
        ("the toilet is clogged and the bedroom light is out", Intent.REPORT),
        ("el inodoro está tapado y la estufa no prende", Intent.REPORT),
        ("1. microwave is dead\n2. closet door off track", Intent.REPORT),
        ("dryer isn't heating and how much is storage", Intent.QUESTION),
        ("My faucet drips. Also I was charged twice for rent.", Intent.OFFICE),
        ("my fridge is dead and I want to talk to a manager", Intent.PERSON),
    ],
)
def test_two_requests_are_two_parts(text, second):
    assert classify_intents(text) == [Intent.REPORT, second]


def test_each_part_has_its_own_words_order_and_category():
    fixed, report = classify_text("toilet is good now but the dishwasher won't drain", orders=[BOUND_ORDER]).segments
    assert (fixed.intent, fixed.work_order) == (Intent.FIXED, 1)
    assert (report.text, report.work_order, report.category) == ("the dishwasher won't drain", None, "appliance")
    assert [candidate.passed_over for candidate in report.candidates] == ["other_fixture"]


def test_a_question_about_a_renewal_stays_with_the_renewal():
    assert classify_intents("I'd like to renew. What would the rent be?") == [Intent.RENEWAL]


def test_a_new_problem_on_a_bound_thread_is_new_even_if_it_says_still():
    assert resolve_intents_and_orders("my oven is still not working", BOUND_ORDER) == [(Intent.REPORT, None)]


def test_a_part_that_names_nothing_goes_to_the_bound_order_else_the_only_one_else_asks():
    assert resolve_intents_and_orders("it's gotten way worse", BOUND_ORDER, FAN_ORDER) == [(Intent.FOLLOW_UP, 1)]
    assert resolve_intents_and_orders("it's gotten way worse", FAN_ORDER) == [(Intent.FOLLOW_UP, 2)]
    (part,) = classify_text("it's gotten way worse", orders=[TOILET_ORDER, FAN_ORDER]).segments
    assert (part.work_order, part.unsure_between) == (None, (1, 2))


def test_an_order_number_settles_it():
    assert resolve_intents_and_orders("any update on WO-104?", BOUND_ORDER, WorkOrderSummary(104, "Oven", "204")) == [
        (Intent.STATUS, 104)
    ]


def test_a_problem_that_comes_back_names_its_closed_order():
    closed = WorkOrderSummary(1, TOILET_ORDER.summary, "204", is_open=False)
    assert resolve_intents_and_orders("toilet has started running again", closed) == [(Intent.STILL_BROKEN, 1)]
    assert resolve_intents_and_orders("the toilet is clogged", closed) == [(Intent.REPORT, None)]


@pytest.mark.parametrize("text", ["sure thing", "no", "10 is no good, try 2", "sí"])
def test_a_short_answer_goes_to_the_order_that_asked(text):
    assert resolve_intents_and_orders(text, ORDER_WITH_QUESTION, FAN_ORDER) == [(Intent.FOLLOW_UP, 1)]


def test_a_pending_question_swallows_no_other_request():
    assert resolve_intents_and_orders("my microwave just died", ORDER_WITH_QUESTION) == [(Intent.REPORT, None)]
    assert resolve_intents_and_orders("what's the late fee?", ORDER_WITH_QUESTION) == [(Intent.QUESTION, None)]


def test_state_decides_whether_a_time_is_for_a_tour_or_a_repair():
    assert classify_intents("thursday is good", Persona.LEASING, tour_start=datetime(2027, 3, 4, 15, tzinfo=UTC)) == [
        Intent.TOUR_CONFIRM
    ]
    assert classify_intents("thursday is good", orders=[BOUND_ORDER]) == [Intent.FOLLOW_UP]


def test_a_maintenance_hint_leaves_only_repair_intents():
    assert set(classify_intents("how much is parking", maintenance_only=True)) <= REPAIR_INTENTS | {
        Intent.PERSON,
        Intent.SMALL_TALK,
        Intent.OTHER,
    }


@pytest.mark.parametrize(
    "text",
    [
        "I live here and my toilet is clogged",
        "This is Ann Cole in 12, I have no running water",
        "soy Ana del 12, no sirve la estufa",
    ],
)
def test_an_introduction_never_drowns_a_report(text):
    assert classify_intents(text, Persona.LEASING) == [Intent.RESIDENCY_CLAIM, Intent.REPORT]
    assert classify_intents(text) == [Intent.REPORT]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My name is Jo. I'd like to visit Elm Apartments on Friday at 2.", [Intent.TOUR_REQUEST]),
        ("Not ready to tour. What's the deposit?", [Intent.QUESTION]),
        ("I live in Denver now, do you have studios?", [Intent.QUESTION]),
        ("how much is the deposit and can I come see it tomorrow", [Intent.QUESTION, Intent.TOUR_REQUEST]),
    ],
)
def test_a_prospects_message_is_understood(text, expected):
    assert classify_intents(text, Persona.LEASING) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("new flapper in, good now", [(Intent.DONE, 1)]),
        ("the fan is finished", [(Intent.DONE, 2)]),
        ("can do the toilet tomorrow at 9", [(Intent.PROPOSE_TIME, 1)]),
        ("the toilet tank is cracked", [(Intent.NOTE, 1)]),
        ("the toilet in 310 runs all night", [(Intent.REPORT, None)]),
        ("found a cracked window here, please make a ticket", [(Intent.OPEN_ORDER, None)]),
        ("toilet is fixed but their dishwasher is leaking", [(Intent.DONE, 1), (Intent.REPORT, None)]),
    ],
)
def test_a_technician_need_not_name_a_number(text, expected):
    assert resolve_intents_and_orders(text, TOILET_ORDER, FAN_ORDER, persona=Persona.TECHNICIAN) == expected


def test_a_short_sentence_is_embedded_once_and_whole(embedded):
    classify_text("Hi, the fridge is warm and the milk has turned")
    assert embedded == ["Hi, the fridge is warm and the milk has turned"]


def test_a_long_letter_costs_few_embeddings_and_its_request_is_found(embedded):
    (part,) = classify_text(
        "We had a lovely time at the lake with the family. " * 150 + "The dishwasher is leaking."
    ).segments
    assert (part.intent, part.category) == (Intent.REPORT, "appliance")
    assert len(embedded) <= MAX_CLAUSES + 1


@settings(max_examples=60)
@given(
    st.text(max_size=60)
    | st.lists(st.sampled_from([text for text, _ in OCCUPANT_CLASSIFIER.read_examples()]), max_size=3).map(". ".join),
    st.sampled_from(Persona),
    st.sampled_from([(), (ORDER_WITH_QUESTION,), (BOUND_ORDER, FAN_ORDER)]),
)
def test_any_text_gives_parts_that_name_only_known_orders(text, persona, orders):
    parts = classify_text(text, persona, orders=orders).segments
    assert parts
    for part in parts:
        assert {part.work_order, *part.unsure_between} <= {None, *(order.number for order in orders)}
        assert 0 <= part.confidence <= 1


@pytest.mark.parametrize("persona", Persona)
def test_every_declared_intent_has_examples(persona):
    catalog = get_registry().catalogs[persona]
    labels = {label for _, label in get_intent_classifier(catalog.example_files).read_examples()}
    assert catalog.intents.keys() - labels == {Intent.ANSWER}


def test_only_the_questions_words_are_answered(monkeypatch):
    monkeypatch.setattr(answers, "answer_question", lambda request, text: Answer(text=text))
    on_file = {"knowledge": lambda: Knowledge("Elm Court", {})}
    assert classify_text("The dryer is dead. How much is storage?", **on_file).answer.text == "How much is storage?"
    assert classify_text("The dryer is dead.", **on_file).answer is None


def test_a_propertys_own_fact_rescues_a_question_that_reads_as_off_topic(monkeypatch):
    text, on_file = "how do I bake bread?", {"knowledge": lambda: Knowledge("Elm Court", {})}
    assert classify_intents(text, **on_file) == [Intent.OTHER]
    monkeypatch.setattr("dispatch.reasoners.local.intents.is_fact_question", lambda request, text: True)
    assert classify_intents(text, **on_file) == [Intent.QUESTION]
    assert classify_intents("the oven is dead", **on_file) == [Intent.REPORT]


def test_a_new_thing_is_not_taken_for_the_news():
    assert "elsewhere" not in extract_features("we need a new stove")
