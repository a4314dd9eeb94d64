"""The parts of an outlook, each against a plain reference."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from scipy.signal import lfilter

from app.core.data.frame import DAY
from app.core.permits import kalman, words
from app.core.permits.figures import Figure
from app.core.permits.permit import Permit
from app.core.permits.process import ResultProcess
from app.core.permits.schedule import Schedule
from app.core.permits.windows import calendar

BERLIN = "Europe/Berlin"


def micros(*moments):
    return np.array([round(moment.replace(tzinfo=ZoneInfo(BERLIN)).timestamp() * 1e6) for moment in moments])


REFERENCES = {
    "mean": ({}, np.mean),
    "sum": ({}, np.sum),
    "max": ({}, np.max),
    "min": ({}, np.min),
    "geometric_mean": ({}, lambda values: np.exp(np.log(values).mean())),
    "percentile": ({"percentile": 80}, lambda values: np.percentile(values, 80, method="inverted_cdf")),
    "count": ({"allowed": 2}, lambda values: np.sum((values > 2) | (values < 0.5))),
}


@pytest.mark.parametrize("statistic", REFERENCES)
@pytest.mark.parametrize("averaged", [None, "day"])
@pytest.mark.parametrize("known", [0, 7, 20])
def test_a_figure_is_the_statistic_of_all_samples(statistic, averaged, known):
    fields, reference = REFERENCES[statistic]
    permit = Permit(statistic=statistic, period="month", limit=2, lower_limit=0.5, averaged=averaged, **fields)
    values, groups = np.random.default_rng(known).lognormal(size=(20, 5)), np.arange(20) // (3 if averaged else 1)
    values[:known] = values[:known, :1]

    def plainly(own):
        return reference(np.array([own[groups[: len(own)] == group].mean() for group in np.unique(groups[: len(own)])]))

    figure = Figure(permit, values[:known, 0], np.ones(20 - known), groups if averaged else None)
    assert figure.of(values[known:]) == pytest.approx([plainly(path) for path in values.T])
    assert figure.so_far == pytest.approx(plainly(values[:known, 0]) if known else np.nan, nan_ok=True)
    if statistic in ("mean", "sum", "geometric_mean") and known < 20:
        assert plainly(np.append(values[:known, 0], [figure.needed_for(30)] * (20 - known))) == pytest.approx(30)


def test_a_mean_that_equals_its_limit_does_not_pass_it():
    values = np.array([0.1, 0.2, 0.3, 0.2, 0.1, 0.3] * 5)
    assert Figure(Permit(statistic="mean", period="month", limit=0.2), values, np.empty(0)).so_far == 0.2


def test_the_filter_is_the_gaussian_process_that_it_stands_for():
    rng, hypothesis = np.random.default_rng(0), np.array([[30.0, 2.0, 0.5, 0.3]])
    times, values = np.cumsum(rng.uniform(0.1, 3, 45)), rng.normal(size=40)
    apart = np.abs(times[:, None] - times)
    covariance = kalman.CONSTANT_VARIANCE + 0.5 * np.exp(-apart / 30) + 0.3 * np.exp(-apart / 2) + 0.2 * np.eye(45)
    weights = np.linalg.solve(covariance[:40, :40], covariance[:40, 40:]).T
    gaps = np.diff(times, prepend=0)
    states = kalman.filtered(hypothesis, gaps[:40], values)[0]
    paths = kalman.continued(hypothesis, states, gaps[40:], np.eye(5, 6), np.empty((0, 6)))
    assert paths[:, 5] == pytest.approx(weights @ values)
    root = paths[:, :5] - paths[:, 5:]
    assert root @ root.T == pytest.approx(covariance[40:, 40:] - weights @ covariance[:40, 40:])


@pytest.mark.parametrize("skewed", [False, True])
def test_intervals_on_a_mean_hold_where_errors_are_correlated(skewed):
    rng, times, held = np.random.default_rng(1), np.arange(330) * DAY, []
    for _ in range(200):
        y = lfilter([0.45], [1, -0.9], rng.normal(size=430))[100:] + 0.3 * rng.normal(size=330)
        y = np.exp(y) if skewed else y
        means = ResultProcess.fit(times[:300], y[:300], "UTC", -np.inf, np.inf).paths(times[300:]).mean(axis=0)
        held.append(np.quantile(means, 0.05) <= y[300:].mean() <= np.quantile(means, 0.95))
    assert 0.84 <= np.mean(held) <= 0.96


def test_paths_keep_the_rhythm_of_the_day():
    hours = np.arange(24 * 31)
    y = 10 + 3 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(0, 0.3, len(hours))
    paths = ResultProcess.fit(hours[:-24] * DAY // 24, y[:-24], "UTC", 0, np.inf).paths(hours[-24:] * DAY // 24)
    assert np.median(paths, axis=1) == pytest.approx(10 + 3 * np.sin(hours[-24:] * np.pi / 12), abs=0.4)


def days(keep, hours=(8,)):
    every = (datetime(2026, 1, 1) + timedelta(days=day) for day in range(365))
    return micros(*(day + timedelta(hours=hour) for day in every if keep(day) for hour in hours))


@pytest.mark.parametrize(
    "times",
    [
        days(lambda day: True),
        days(lambda day: day.weekday() < 5),
        days(lambda day: day.weekday() in (0, 2, 4)),
        days(lambda day: day.weekday() in (0, 3)),
        days(lambda day: day.weekday() == 1),
        days(lambda day: day.toordinal() % 3 == 0),
        days(lambda day: day.toordinal() % 14 == 0),
        days(lambda day: day.day == 15),
        days(lambda day: True, (8, 12, 16)),
    ],
)
def test_a_schedule_goes_on_as_it_went_over_a_clock_change(times):
    past, later = np.split(times, [times.searchsorted(micros(datetime(2026, 10, 8))[0])])
    schedule = Schedule.of(past, BERLIN, DAY)
    assert schedule.times(schedule.number_after(past[-1]) + np.arange(len(later))).tolist() == later.tolist()


def test_a_schedule_bears_late_samples_and_a_holiday():
    times = days(lambda day: day.weekday() in (0, 2, 4) and day.date() != date(2026, 9, 25))
    past, later = np.split(times, [times.searchsorted(micros(datetime(2026, 10, 8))[0])])
    past = past + np.random.default_rng(0).integers(-DAY // 12, DAY // 12, len(past))
    schedule = Schedule.of(past, BERLIN, DAY)
    assert schedule.times(schedule.number_after(past[-1]) + np.arange(len(later))) == pytest.approx(
        later, abs=DAY / 7, rel=0
    )


@pytest.mark.parametrize(
    ("period", "starts", "first", "stop"),
    [
        ("hour", None, (2026, 3, 29, 12), (2026, 3, 29, 13)),
        ("day", None, (2026, 3, 29), (2026, 3, 30)),
        ("week", None, (2026, 3, 23), (2026, 3, 30)),
        ("week", date(2020, 1, 5), (2026, 3, 29), (2026, 4, 5)),
        ("month", None, (2026, 3, 1), (2026, 4, 1)),
        ("month", date(2020, 1, 15), (2026, 3, 15), (2026, 4, 15)),
        ("quarter", None, (2026, 1, 1), (2026, 4, 1)),
        ("year", date(2020, 10, 1), (2025, 10, 1), (2026, 10, 1)),
    ],
)
def test_periods_follow_the_zones_calendar(period, starts, first, stop):
    grid = calendar(period, BERLIN, starts)
    number = grid.index_of(micros(datetime(2026, 3, 29, 12, 30))[0])
    assert grid.times(number + np.arange(2)).tolist() == micros(datetime(*first), datetime(*stop)).tolist()


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        (
            {"statistic": "percentile", "percentile": 92, "period": "year"},
            "Yearly 92nd percentile of TN at most 10 mg/l",
        ),
        (
            {"statistic": "max", "period": "month", "averaged": "week"},
            "Monthly maximum of weekly means of TN at most 10 mg/l",
        ),
        (
            {"statistic": "count", "allowed": 2, "period": "sample", "rolling": 12},
            "At most 2 results of TN above 10 mg/l in any 12 samples",
        ),
        (
            {"statistic": "mean", "period": "day", "rolling": 30, "flow": "Q", "unit": "kg/d"},
            "Rolling 30-day mean of TN × Q at most 10 kg/d",
        ),
    ],
)
def test_a_permit_is_put_in_words(fields, phrase):
    assert words.describe(Permit(limit=10, **fields), "TN", "mg/l") == phrase
