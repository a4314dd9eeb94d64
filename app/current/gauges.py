"""A model's stored answer as lines of Prometheus's text format.

They are written by hand and kept with the answer, since the client library takes 10 µs a line at every scrape.
"""

from collections.abc import Iterable, Iterator

from app.core.data.frame import SECOND
from app.current.stored import StoredAnswer

_HELP = {
    "version": "The live version.",
    "value": "The present value, or a forecast's present step; absent while it is bad.",
    "lower": "The lower bound of the present value's 90% interval.",
    "upper": "The upper bound of the present value's 90% interval.",
    "limit": "The limit that is saved with the model.",
    "lower_limit": "The lower limit that is saved with the model.",
    "exceedance": "The chance that the true value is outside the saved limits.",
    "peak_exceedance": "The chance that a forecast passes a saved limit at any of its steps.",
    "permit_exceedance": "The chance that a permit is broken, in the period under way or that of the newest result.",
    "quality": "The present value's OPC DA quality: 192 good, 64 uncertain, 0 bad.",
    "time_seconds": "The time that the present value is for.",
    "reason": "1 for each reason why the present value is not good.",
    "running_rmse": "Over the newest measurements since tuning.",
    "running_coverage": "The share of the newest measurements that fell in their 90% interval.",
    "input_drift": "How far an input's recent mean is from its usual value, in standard deviations.",
    "drifted": "1 when the running error or an input has moved far enough to retrain.",
}
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})

Lines = dict[str, str]
"""One model's lines, by gauge."""


def lines_of(model: str, answer: StoredAnswer) -> Lines:
    lines = dict.fromkeys(_HELP, "")
    for name, labels, value in _readings(answer):
        if value is not None:
            named = sorted((labels | {"model": model}).items())
            pairs = ",".join(f'{label}="{text.translate(_ESCAPES)}"' for label, text in named)
            lines[name] += f"softgauge_model_{name}{{{pairs}}} {float(value)!r}\n"
    return lines


def as_text(models: Iterable[Lines]) -> bytes:
    """Return all models' lines, with those of each gauge together as the format demands."""
    models, parts = list(models), []
    for name, text in _HELP.items():
        parts.append(f"# HELP softgauge_model_{name} {text}\n# TYPE softgauge_model_{name} gauge\n")
        parts += [lines[name] for lines in models]
    return "".join(parts).encode()


def _readings(answer: StoredAnswer) -> Iterator[tuple[str, dict[str, str], float | None]]:
    yield from ((name, {}, getattr(answer, name)) for name in ("version", "limit", "lower_limit", "peak_exceedance"))
    yield from (("permit_exceedance", {"permit": name}, chance) for name, chance in answer.permits.items())
    if prediction := answer.prediction:
        yield from ((name, {}, prediction[name]) for name in ("value", "lower", "upper", "exceedance"))
        yield "quality", {}, prediction["quality_code"]
        yield "time_seconds", {}, None if answer.time is None else answer.time / SECOND
        named = dict.fromkeys((reason["code"], reason.get("column", "")) for reason in prediction["reasons"])
        yield from (("reason", {"code": code, "column": column}, 1) for code, column in named)
    if health := answer.health:
        yield from ((f"running_{name}", {}, (health["running"] or {}).get(name)) for name in ("rmse", "coverage"))
        yield from (("input_drift", {"column": column}, drift) for column, drift in health["input_drift"].items())
        yield "drifted", {}, health["drifted"]
