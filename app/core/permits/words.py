"""A permit in plain words."""

from app.core.permits.permit import Permit

_EVERY = {
    "hour": "hourly",
    "day": "daily",
    "week": "weekly",
    "month": "monthly",
    "quarter": "quarterly",
    "year": "yearly",
}
_STATISTICS = {"geometric_mean": "geometric mean", "max": "maximum", "min": "minimum"}
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def results_unit(permit: Permit, target_unit: str | None) -> str | None:
    """Return the unit of the permit's limits. That of a load is known only if the permit names it."""
    return permit.unit or (None if permit.flow or permit.factor != 1 else target_unit)


def describe(permit: Permit, target: str, target_unit: str | None) -> str:
    """Return a permit as a phrase, such as "Monthly mean of TN at most 10 mg/l"."""
    subject = f"{target} × {permit.flow}" if permit.flow else target
    subject += f" × {permit.factor:g}" if permit.factor != 1 else ""
    unit = f" {name}" if (name := results_unit(permit, target_unit)) else ""
    season = f", in {', '.join(_MONTHS[month - 1] for month in sorted({*permit.months}))}" if permit.months else ""
    means = f"{_EVERY[permit.averaged]} means of " if permit.averaged else ""
    lower, upper = (None if limit is None else f"{limit:,.12g}" for limit in (permit.lower_limit, permit.limit))
    if permit.allowed is not None:
        outside = f"outside {lower} to {upper}" if lower and upper else f"above {upper}" if upper else f"below {lower}"
        span = f"any {permit.rolling} {permit.period}s" if permit.rolling > 1 else f"each {permit.period}"
        return f"At most {permit.allowed} {means or 'results of '}{subject} {outside}{unit} in {span}{season}"
    statistic = _STATISTICS.get(permit.statistic, permit.statistic)
    if permit.percentile:
        last = 0 if permit.percentile % 1 or 10 < permit.percentile < 20 else int(permit.percentile % 10)
        statistic = f"{permit.percentile:g}{('th', 'st', 'nd', 'rd')[last if last < 4 else 0]} percentile"
    within = f"from {lower} to {upper}" if lower and upper else f"at most {upper}" if upper else f"at least {lower}"
    if permit.rolling > 1:
        figure = f"Rolling {permit.rolling}-{permit.period} {statistic}"
    else:
        figure = f"{_EVERY[permit.period].capitalize()} {statistic}" if permit.period in _EVERY else "Each result"
    return f"{figure} of {means}{subject} {within}{unit}{season}"
