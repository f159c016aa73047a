from datetime import date

import pytest

from sentibank import cells
from sentibank.errors import UsageError


def test_classes_ignore_case_and_spaces_and_keep_the_commonest_spelling():
    found = cells.read_classes({"Very good": 5, " very  GOOD\xa0": 1, "café": 2, "cafe\u0301": 1})
    assert list(found.values()) == ["Very good", "Very good", "café", "café"]


@pytest.mark.parametrize(
    "typed",
    [
        {"1,234.5": 1234.5, "1,234": 1234, "-2": -2, "1e3": 1000},
        {"1.234,5": 1234.5, "1.234": 1234, "0,25": 0.25},
        {"0.125": 0.125, "1.234": 1.234},
        {"1 234": 1234, "\N{MINUS SIGN}3": -3, " 12% ": 12, "$5": 5, "1'000": 1000},
        {"1,234,567": 1234567, "1,234": 1234},
    ],
)
def test_a_column_of_numbers_is_read_in_the_one_way_that_fits_it(typed):
    assert cells.read_numbers(typed, "n") == typed


def test_an_ambiguous_number_needs_the_decimal_mark():
    with pytest.raises(UsageError, match=r"'1,234' could be 1234.0 or 1.234. Pass --decimal"):
        cells.read_numbers(["12", "1,234"], "likes")
    assert cells.read_numbers(["1,234"], "likes", ".") == {"1,234": 1234}
    assert cells.read_numbers(["1,234"], "likes", ",") == {"1,234": 1.234}


def test_a_stray_word_among_numbers_is_named_and_words_are_no_numbers():
    with pytest.raises(UsageError, match=r"'1.2k' doesn't fit"):
        cells.read_numbers(["1", "2", "1.2k"], "likes")
    assert cells.read_numbers(["Nike", "Puma", "361"], "brand") is None


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-25", "2024/3/25", "2024-03-25T23:30:00.250-05:00", "25.03.2024", "3/25/2024 11:30 PM"),
        *("25 March 2024", "Mar 25, 2024", "25-Mar-24", "Mon Mar 25 20:19:24 +0000 2024", "25/03/24"),
    ],
)
def test_a_date_is_the_day_that_was_written(text):
    assert cells.read_dates([text], "day") == {text: date(2024, 3, 25)}


def test_one_telling_date_settles_the_column_and_otherwise_the_user_does():
    assert cells.read_dates(["01/02/2024", "13/02/2024"], "day")["01/02/2024"] == date(2024, 2, 1)
    with pytest.raises(UsageError, match=r"could be 2024-02-01 or 2024-01-02. Pass --date-order"):
        cells.read_dates(["01/02/2024"], "day")
    assert cells.read_dates(["01/02/2024"], "day", "mdy")["01/02/2024"] == date(2024, 1, 2)
