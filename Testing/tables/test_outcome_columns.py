import numpy as np
import pandas as pd
import pytest

from robustrad import InputError
from robustrad.settings.model import ModelSettings
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.outcome_columns import outcomes_by_case


def read(columns, **settings):
    table = pd.DataFrame(columns)
    table = FeatureTable.of(table.assign(patient=[f"p{row}" for row in table.index]))
    return outcomes_by_case(table, ModelSettings(**settings))


def events(cells, name="status", **settings):
    return read({"days": [5] * len(cells), name: cells}, time=("days",), event=name, **settings)["event"].tolist()


def days(starts, ends):
    columns = {"start": starts, "end": ends, "died": np.arange(len(starts)) % 2}
    return read(columns, time=("start", "end"), event="died")["time"].tolist()


@pytest.mark.parametrize(
    "cells",
    [
        [1, 0, 1],
        [1.0, 0.0, 1.0],
        [True, False, True],
        ["Dead", "alive", "DEAD "],
        ["yes", "No", "Y"],
        ["1:DECEASED", "0:LIVING", "1:DECEASED"],
        ["relapse", "no relapse", "died"],
        ["Dead of disease", "Alive with disease", "event"],
        ["progression", "lost to follow-up", "death"],
    ],
)
def test_events_are_read_as_people_type_them(cells):
    assert events(cells) == [1, 0, 1]


@pytest.mark.parametrize(
    ("cells", "name", "positive"),
    [
        ([2, 1, 2], "status", "2"),
        ([1, 0, 1], "censored", "1"),
        ([0, 1, 0], "CNSR", "0"),
        (["no", "yes", "no"], "alive", "no"),
        ([0, 1, 0], "disease_free", "0"),
        ([0, 1, 0], "Survival", "0"),
        (["D", "A", "D"], "status", "d"),
        ([2, 0, 2, 1], "status", "2"),
    ],
)
def test_an_ambiguous_coding_stops_until_the_event_is_named(cells, name, positive):
    with pytest.raises(InputError, match="--positive"):
        events(cells, name)
    assert events(cells, name, positive=positive)[:3] == [1, 0, 1]


def test_the_name_of_an_endpoint_does_not_make_its_event_ambiguous():
    assert events([1, 0], "event_recurrence_free_survival") == [1, 0]


def test_gaps_that_would_leave_out_one_side_are_refused():
    with pytest.raises(InputError, match="only one value, and is empty for 2"):
        events([1, None, None, 1])
    with pytest.raises(InputError, match="Most censored cases have no time in 'end'"):
        days(["2020-01-01"] * 4, [None, "2021-01-01", None, "2021-01-01"])


@pytest.mark.parametrize(
    ("starts", "ends"),
    [
        (["2020-02-03", "2020-02-25"], ["2021-02-03 00:00:00", "2020-03-01"]),
        (["3/2/2020", "25/02/2020"], ["03/02/2021", "1/3/2020"]),
        (["2/3/2020", "2/25/2020"], ["2/3/2021", "3/1/2020 14:30"]),
        (["03.02.2020", "25.02.2020"], ["2021/2/3", "2020年3月1日"]),
        (["3 Feb 2020", "25-FEB-2020"], ["February 3, 2021", "Mar 1st 2020"]),
        ([20200203, 20200225], [20210203, 20200301]),
        ([43864, 43886], [44230, 43891]),
        (pd.to_datetime(["2020-02-03", "2020-02-25"]), pd.to_datetime(["2021-02-03", "2020-03-01"])),
    ],
)
def test_times_come_from_two_dates_in_any_plain_spelling(starts, ends):
    assert days(starts, ends) == [366, 5]


@pytest.mark.parametrize(
    ("starts", "ends", "message"),
    [
        (["3/2/2020", "4/2/2020"], ["3/2/2021", "1/3/2021"], "day or the month first"),
        (["13/2/2020", "4/2/2020"], ["2/13/2021", "1/3/2021"], "'13/2/2020' has the day first"),
        (["13/02/20", "14/02/20"], ["13/02/21", "14/02/21"], "full year"),
        (["2020-02-30", "2020-01-01"], ["2021-01-01"] * 2, "'2020-02-30' is not a date"),
        (["Feb 2020", "2020-01-01"], ["2021-01-01"] * 2, "'feb 2020' is not a date"),
        (["2020-03-02", "25/02/2020"], ["2021-03-04", "2021-01-05"], "swapped the day and the month"),
        (["2020-01-01", "2020-06-01"], ["2021-01-01", "2020-01-01"], "'end' is before 'start' in row 2"),
    ],
)
def test_a_date_that_could_be_misread_is_refused(starts, ends, message):
    with pytest.raises(InputError, match=message):
        days(starts, ends)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([5, -1, 3], "'days' is -1 in row 2"),
        (["2020-01-05"] * 3, "holds dates"),
        (["long", "short", "long"], "must hold numbers"),
        (["12.5", ">60", "3.5"], "'>60'"),
        ([5, np.inf, 3], "infinite"),
    ],
)
def test_a_time_that_is_none_is_refused(times, message):
    with pytest.raises(InputError, match=message):
        read({"days": times, "died": [1, 0, 1]}, time=("days",), event="died")


def test_an_unknown_amount_is_missing():
    found = read({"level": ["1.5", "unknown", "-2"]}, outcome="level", outcome_type="continuous")["outcome"]
    assert found.tolist() == pytest.approx([1.5, np.nan, -2], nan_ok=True)
