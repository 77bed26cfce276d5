"""Parsing of typed and spoken unit labels, names and times."""

from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.normalization import normalize_text
from dispatch.interpret.types import TimeConstraint
from dispatch.nlp.datetime_parser import parse_time_constraint
from dispatch.nlp.person_names import compute_name_similarity, extract_person_name
from dispatch.nlp.unit_labels import extract_claimed_unit, find_unit_labels, normalize_unit_label
from dispatch.replies.formatting import format_datetime

HYPOTHESIS_SETTINGS = settings(max_examples=100)
UNITS = ["B14", "14B", "330", "204", "2", "7", "12", "009", "3-101", "PH2", "C", "Rear Cottage"]
TUESDAY = datetime(2027, 3, 2, 9, tzinfo=ZoneInfo("America/Chicago"))
LABELS = st.from_regex(r"[1-9][0-9]{0,3}|[B-H][1-9][0-9]?|[1-9][0-9]?[B-H]|[1-9]-[1-9]0[1-9]", fullmatch=True)
UNIT_LABEL_VARIANTS = {
    "B14": ["B14", "b-14", "#B14", "apt b 14", "Unit B-14.", "in b 14 now", "unit b fourteen", "bldg B apt 14"],
    "14B": ["14b", "14-B tile", "not 330, 14B", "14b needs 12 bulbs"],
    "330": ["330", "#330", "330 a mess", "apt330", "I'm at 330", "330 bathroom is moldy", "over at 330"],
    "204": ["done at 204", "what about 204", "apartment two oh four", "in two hundred and four", "204 at 7"],
    "7": ["7", "7 is all set", "im at 7", "the sink at 7 is fixed", "im in seven", "7 - stove is filthy", "starting 7"],
    "12": ["12 kitchen", "done with 12", "twelve", "apartment twelve and my sink leaks", "new ticket 12 loose rail"],
    "009": ["009", "unit 9"],
    "3-101": ["3-101", "3 101", "building 3, unit 101", "in three dash one oh one"],
    "PH2": ["ph2", "PH 2", "penthouse two"],
    "C": ["c", "unit C", "apt c kitchen"],
    "Rear Cottage": ["the rear cottage has ants"],
}
TEXTS_WITHOUT_UNITS = [
    *("$330", "330 dollars", "3:30", "330pm", "back at 330", "about 330", "330.50", "330 sq ft", "comes to 330"),
    *("1330", "WO-330", "call 512-555-0330", "need 2 blinds", "B140", "cracked in 2 places", "painter is due at 7"),
    *("12 nail holes", 'a 12" tile', "between 12 and 2", "in one corner", "two blinds", "7/12", "for 2 new bulbs"),
]


@pytest.mark.parametrize("unit, text", [(unit, text) for unit, texts in UNIT_LABEL_VARIANTS.items() for text in texts])
def test_unit_label_is_parsed_in_typed_and_spoken_forms(unit, text):
    assert find_unit_labels(text, UNITS) == [unit]


@pytest.mark.parametrize("text", TEXTS_WITHOUT_UNITS)
def test_price_time_or_count_is_not_a_unit_label(text):
    assert find_unit_labels(text, UNITS) == []


def test_units_keep_text_order_and_exact_label_precedes_padded_label():
    assert find_unit_labels("330 then B14", UNITS) == ["330", "B14"]
    assert find_unit_labels("b14 and 7 both done", UNITS) == ["B14", "7"]
    assert find_unit_labels("unit 7", ["007", "7"]) == ["7"]


def test_digit_separator_distinguishes_units():
    units = ["1-12", "11-2", "112", "3-101"]
    assert [find_unit_labels(f"unit {unit}", units) for unit in units] == [[unit] for unit in units]
    assert find_unit_labels("unit 1-12", ["11-2", "112"]) == []
    assert find_unit_labels("unit 3101", units) == ["3-101"]


@HYPOTHESIS_SETTINGS
@given(
    LABELS,
    st.sampled_from(["{}", "#{}", "unit {} kitchen", "Apt. {}, thanks", "{} is done", "I'm in {}"]),
    st.booleans(),
)
def test_any_label_is_found_for_staff_and_unknown_senders(label, sentence, lower):
    text = sentence.format(label.lower() if lower else label)
    assert find_unit_labels(text, [label, "99999"]) == [label]
    assert normalize_unit_label(extract_claimed_unit(text, asked=False)) == normalize_unit_label(label)


@HYPOTHESIS_SETTINGS
@given(st.integers(1, 9999), st.sampled_from(["${}", "{} bucks", "quoted {}", "{} sq ft", "{}.50", "{}%", "WO-{}"]))
def test_no_amount_is_ever_a_unit(number, sentence):
    assert find_unit_labels(sentence.format(number), [str(number)]) == []


@pytest.mark.parametrize(
    "text, asked, name",
    [
        ("This is Inés de la Peña in 204", False, "Inés de la Peña"),
        ("my name is joe o'neil-ruiz and the sink leaks", False, "joe o'neil-ruiz"),
        ("The fan died.\n\nRegards,\nAnn St. Clair\nApt 7", False, "Ann St. Clair"),
        ("me llamo rocío vega", False, "rocío vega"),
        ("Omar J. Reed, unit 12", False, "Omar J. Reed"),
        ("tran, kim anh. 14b", True, "kim anh tran"),
        ("204 pieter van dijk", True, "pieter van dijk"),
        ("erin o brien", True, "erin o brien"),
        ("sam", True, "sam"),
        *[(text, False, "") for text in ("it's leaking again", "Kitchen Sink broke", "I'm Ana's brother")],
        *[(text, True, "") for text in ("why do you need that", "reschedule", "nvm", "ok thanks", "toilet clogged")],
    ],
)
def test_name_is_extracted_only_when_stated(text, asked, name):
    assert extract_person_name(text, asked=asked) == name


@pytest.mark.parametrize(
    "claimed, on_lease, other",
    [
        ("ines pena", "Inés de la Peña", "Inés de la Rosa"),
        ("Bill Vandijk", "William van Dijk", "Bill Vance"),
        ("Ruiz, Liz", "Elizabeth Ruiz", "Luis Ruiz"),
        ("meiling zhuo", "Mei-Ling Zhou", "Mei Chen"),
        ("Ana de la Cruz", "Ana Cruz", "Eva de la Torre"),
    ],
)
def test_matching_lease_ranks_first(claimed, on_lease, other):
    assert compute_name_similarity(claimed, on_lease) > max(0.8, compute_name_similarity(claimed, other))


@HYPOTHESIS_SETTINGS
@given(st.lists(st.from_regex(r"[A-Z][aéiñöu][b-t]{2,6}", fullmatch=True), min_size=2, max_size=3))
def test_case_accents_and_order_never_weaken_a_match(parts):
    assert compute_name_similarity(normalize_text(" ".join(reversed(parts))), " ".join(parts)) == 1


def build_march_dates(*days):
    return tuple(date(2027, 3, day) for day in days)


@pytest.mark.parametrize(
    "text, when",
    [
        *[
            (text, TimeConstraint(build_march_dates(5), time(14)))
            for text in (
                *("Friday at 2", "fri 2pm", "friday 2", "3/5 @ 2", "el viernes a las 2", "on the 5th at 2 o'clock"),
                *("can't do tomorrow but friday at 2 works", "move it from wednesday to friday at 2"),
                *("friday at 2 instead of thursday", "tomorrow is no good how about fri 2p", "at 204 friday at 2"),
            )
        ],
        ("tomorrow at 6 in the morning", TimeConstraint(build_march_dates(3), time(6))),
        ("tonight at 8", TimeConstraint(build_march_dates(2), time(20))),
        ("mañana por la mañana", TimeConstraint(build_march_dates(3), window=(time(0), time(12)))),
        ("tmrw between 1 and 3", TimeConstraint(build_march_dates(3), window=(time(13), time(15)))),
        ("thursday 10-12pm", TimeConstraint(build_march_dates(4), window=(time(10), time(12)))),
        ("I can't before 3", TimeConstraint(window=(time(15), time.max))),
        ("next week", TimeConstraint(build_march_dates(8, 9, 10, 11, 12))),
        ("in 3 days", TimeConstraint(build_march_dates(5))),
        ("at 330", TimeConstraint(clock=time(15, 30))),
        *[
            (text, TimeConstraint())
            for text in ("I can't do Friday at 2", "a 1/2 inch valve", "the 2nd one", "I have 2 dogs")
        ],
        *[(text, TimeConstraint()) for text in ("good morning", "about 2 weeks", "at 204", "2/30", "2")],
    ],
)
def test_informal_dates_and_times_are_parsed(text, when):
    assert parse_time_constraint(text, TUESDAY) == when


@HYPOTHESIS_SETTINGS
@given(st.dates(date(2027, 3, 3), date(2028, 2, 28)), st.times(), st.sampled_from(["en", "es"]))
def test_formatted_time_round_trips_through_parser(day, clock, language):
    moment = datetime.combine(day, clock)
    when = parse_time_constraint(format_datetime(moment, language), TUESDAY)
    assert when == TimeConstraint((moment.date(),), time(moment.hour, moment.minute))


@HYPOTHESIS_SETTINGS
@given(st.text() | st.text("0123456789 :/-#.,apmunitbldg", max_size=60))
def test_no_text_makes_a_parser_raise(text):
    assert set(find_unit_labels(text, UNITS)) <= set(UNITS)
    assert not any(map(str.isdigit, extract_person_name(text, asked=True)))
    assert all(day >= TUESDAY.date() for day in parse_time_constraint(text, TUESDAY).days)
