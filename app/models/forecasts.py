"""The route that gives a forecast, and its options."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field, WithJsonSchema

from app.core.spec.forecast import MAX_STEPS
from app.core.tasks import FORECAST
from app.core.tasks.forecast.expiry import holds_until
from app.core.tasks.forecast.live import LiveForecast, Statistic
from app.datasets.schemas import Moment
from app.datasets.snapshot.snapshot import Snapshot
from app.errors import Invalid
from app.models.answers import Body, as_body, as_json, as_rows
from app.models.loaded import LoadedVersion, clock
from app.models.options import parse_query
from app.models.rounds import Rounds
from app.models.schemas import AnswerOptions
from app.models.standing import StandingQuestion
from app.web.calls import Call

MAX_QUANTILES = 99
Probabilities = Annotated[
    tuple[Annotated[float, Field(gt=0, lt=1)], ...],
    Field(max_length=MAX_QUANTILES),
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
    WithJsonSchema({"type": "string", "pattern": r"^0\.[0-9]{0,5}[1-9](,0\.[0-9]{0,5}[1-9])*$"}),
]


class ForecastOptions(AnswerOptions):
    steps: int | None = Field(
        default=None, ge=1, le=MAX_STEPS, description="Default: all that the version was tuned for."
    )
    peak: bool = Field(
        default=False,
        description="Adds `peak`, the highest value over the steps. In other formats than JSON, only that.",
    )
    total: Statistic | None = Field(
        default=None, description="Adds `total`, the sum or the mean of the steps. In other formats, only that."
    )
    quantiles: Probabilities | None = Field(
        default=None, description="Probabilities such as `0.1,0.5,0.9`. Adds each step's `quantiles`, in JSON."
    )
    origin: Moment | None = Field(
        default=None, description="Gives the forecast from the rows dated up to this time. ISO 8601 or an epoch."
    )


class ForecastRoute:
    """Answers GET /v1/models/N/forecast."""

    def __init__(self, rounds: Rounds) -> None:
        self._rounds = rounds

    def get_forecast(self, call: Call) -> None:
        """The periods after the newest complete one, from the newest rows and with no retraining."""

        def proceed(loaded: LoadedVersion) -> None:
            loaded.require(FORECAST)
            self._rounds.ask(loaded, _question(call.query), call)

        self._rounds.with_version(call, parse_query(ForecastOptions, call.query).version, proceed)


@lru_cache(maxsize=256)
def _question(query: bytes) -> StandingQuestion:
    options = parse_query(ForecastOptions, query)
    if options.format != "json" and (options.quantiles or (options.peak and options.total)):
        raise Invalid(
            "needs_json",
            f"`quantiles`, and `peak` with `total`, do not fit that format. Leave out format={options.format}.",
        )
    return StandingQuestion(
        lambda loaded, live, view: answer_forecast(loaded, options, live, view),
        lambda live, view, now: holds_until(live.model, view, now) if options.origin is None else now,
    )


def answer_forecast(loaded: LoadedVersion, options: ForecastOptions, live: LiveForecast, view: Snapshot) -> Body:
    return answer_at(loaded, options, *as_of(options, live, view, clock()))


def as_of(options: ForecastOptions, live: LiveForecast, view: Snapshot, now: int) -> tuple[LiveForecast, int]:
    """Return the forecast and the time to answer from: the present, or else the `origin` that is asked for."""
    if options.origin is not None and (then := view.microseconds(options.origin)) < now:
        return live.in_hindsight(), then
    return live, now


def answer_at(loaded: LoadedVersion, options: ForecastOptions, live: LiveForecast, now: int) -> Body:
    asked = now, options.steps, options.level, loaded.settings.limits(options)
    figures = {"peak": live.peak(*asked)} if options.peak else {}
    if options.total:
        figures["total"] = live.total(options.total, *asked)
    if options.format != "json":
        return as_body(loaded, next(iter(figures.values())) if figures else live.forecast(*asked), options)
    rows = as_rows(live.forecast(*asked))
    if levels := options.quantiles:
        names = [np.format_float_positional(level) for level in levels]
        for row, values in zip(rows, live.quantiles(now, options.steps, levels).tolist(), strict=True):
            row["quantiles"] = dict(zip(names, values, strict=True))
    return as_json(loaded, rows, options, **{name: as_rows(figure)[0] for name, figure in figures.items()})
