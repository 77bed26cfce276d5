from hypothesis import given
from hypothesis import strategies as st

from knowledge.portfolio.addresses import NORTH_AMERICAN, normalize_phone


@given(st.from_regex(NORTH_AMERICAN, fullmatch=True))
def test_e164_fast_path_matches_full_parser(number):
    as_typed = f"({number[2:5]}) {number[5:8]}-{number[8:]}"
    assert normalize_phone(number) == normalize_phone(as_typed) == number
