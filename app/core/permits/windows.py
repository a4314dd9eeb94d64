"""The periods of a permit on a zone's calendar."""

from datetime import date

import numpy as np

from app.core.data.arrays import Ints, Mask
from app.core.data.frame import DAY, wall_clock
from app.core.data.periods import HOUR, MONTH, PeriodGrid

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_A_MONDAY_AND_NEW_YEAR = date(2024, 1, 1)


def calendar(period: str, zone: str, starts: date | None = None) -> PeriodGrid:
    """Return the hours, days, weeks, months, quarters or years of a zone, one of which begins on the day `starts`."""
    first = starts or _A_MONDAY_AND_NEW_YEAR
    if months := _MONTHS.get(period):
        return PeriodGrid(months * MONTH, (first.day - 1) * DAY, zone, months, (first.month - 1) % months)
    midnight = (first - date(1970, 1, 1)).days * DAY
    if period == "hour":
        return PeriodGrid.from_midnight(midnight, HOUR, zone)
    length = DAY if period == "day" else 7 * DAY
    return PeriodGrid(length, midnight % length, zone)


def in_months(times: Ints, months: list[int] | None, zone: str) -> Mask:
    """Return which times lie in these months, numbered from 1. None stands for all of them."""
    if months is None:
        return np.ones(len(times), bool)
    return np.isin(
        wall_clock(times, zone).astype("datetime64[us]").astype("datetime64[M]").astype(int) % 12 + 1, months
    )
