"""The way into the core: the registry of tasks, each of which checks a recipe, tunes a model and serves it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from app.core.data.dataset import DatasetView
from app.core.evaluation.monitoring import Health, PredictedVsMeasured
from app.core.spec.forecast import ForecastTask
from app.core.spec.recipe import Recipe
from app.core.spec.sensor import SensorTask
from app.core.spec.tasks import TableTask, Task
from app.core.tasks import forecast, sensor, table
from app.core.tasks.forecast import fleet as forecast_fleet
from app.core.tasks.forecast.live import LiveForecast
from app.core.tasks.forecast.model import ForecastModel as ForecastModel
from app.core.tasks.outcome import Tuned as Tuned
from app.core.tasks.sensor import fleet as sensor_fleet
from app.core.tasks.sensor.live import LiveSensor
from app.core.tasks.sensor.model import SensorModel as SensorModel
from app.core.tasks.table.live import LiveTable
from app.core.tasks.table.model import TableModel as TableModel
from app.core.tuning.trial_log import TrialLog
from app.core.uncertainty.limits import Limit
from app.core.uncertainty.predictions import Predictions
from app.errors import Invalid


class Model(Protocol):
    """A tuned model of any task, as it is stored."""

    @property
    def target(self) -> str: ...

    @property
    def features(self) -> list[str]: ...

    @property
    def categories(self) -> dict[str, list[str]]:
        """The labels of each text feature."""


class LiveModel(Protocol):
    """A model attached to its live dataset. It is not safe for two threads at once. Times are in microseconds."""

    def sync(self, dataset: DatasetView) -> None:
        """Move on to the dataset's newest revision. Call it before each use."""

    def present(self, now: int, limit: Limit) -> Predictions | None:
        """Return the one prediction that stands for the model now, if its task has time."""

    def peak_exceedance(self, now: int, limit: Limit) -> float | None:
        """Return the chance of passing the limit at any step ahead, if the model looks several steps ahead."""

    def track(self, start: int | None, end: int | None, level: float, most: int) -> PredictedVsMeasured:
        """Return the newest measurements in [start, end), each beside what was predicted without it."""

    def trend(self, start: int | None, end: int | None, now: int, points: int, level: float) -> Predictions | None:
        """Return predictions for times between the measurements, if the task has such."""

    def health(self, now: int) -> Health:
        """Return the running scores and the drift of the inputs."""


M = TypeVar("M", bound=Model)
L = TypeVar("L", bound=LiveModel)


@dataclass(frozen=True)
class FleetSteps(Generic[M, L]):
    """The work that the members of a fleet can share. Without a step, each member is tuned or asked alone.

    The recipes have passed `check`, and differ only in their target and in what `check` filled in. The trial log keeps
    no trials, and its time is the budgets of all the recipes together.
    """

    share: Callable[[Sequence[Recipe], DatasetView, TrialLog], dict[str, Any] | None] | None = None
    """Searches a sample of the members, and returns the settings for all as plain JSON, or None to tune each alone."""
    train: (
        Callable[
            [dict[str, Any], Sequence[Recipe], DatasetView, TrialLog, Sequence[M | None]],
            Sequence[Tuned[M] | Exception],
        ]
        | None
    ) = None
    """Trains a batch with those settings. It also takes each member's live model, and gives each an outcome."""
    prepare: Callable[[Sequence[L], int], None] = lambda models, now: None
    """Works out the present answers of many synced models together, so that asking each then costs little."""
    sample_size: int = 8
    fewest_members: int = 1
    """A smaller fleet shares no settings."""
    batch_size: int = 1
    """A single job may wait for one batch, so a batch should take a few seconds at most."""


@dataclass(frozen=True, eq=False)
class TaskKind(Generic[M, L]):
    """One kind of task. To add a kind, write these parts and register it in `TASKS`."""

    model: type[M]
    check: Callable[[Recipe, Any, DatasetView], Recipe]
    """Takes the recipe, its `task` and the dataset."""
    tune: Callable[[Recipe, Any, DatasetView, TrialLog, M | None], Tuned[M]]
    """Also takes the live version's model, for the new one to be compared with."""
    attach: Callable[[M, DatasetView, tuple[int, ...]], L]
    """Also takes the times of the results that a person vouches for."""
    noun: str
    """What messages call such a model."""
    request: tuple[str, str]
    """The HTTP method and the operation that give its answer."""
    takes_signs: bool = True
    standalone: Callable[[M], TableModel | None] = lambda _: None
    """Gives the model if it can predict rows with no look at its dataset."""
    fleet: FleetSteps[M, L] = field(default_factory=FleetSteps)


TABLE = TaskKind(
    TableModel,
    table.check,
    table.tune,
    lambda model, dataset, _: LiveTable(model, dataset),
    "table model",
    ("POST", "predict"),
    standalone=lambda model: None if model.retains else model,
)
SENSOR = TaskKind(
    SensorModel,
    sensor.check,
    sensor.tune,
    LiveSensor,
    "sensor",
    ("GET", "current"),
    fleet=FleetSteps(
        sensor_fleet.share,
        sensor_fleet.train,
        sample_size=sensor_fleet.SAMPLE_SIZE,
        fewest_members=sensor_fleet.FEWEST_MEMBERS,
    ),
)
FORECAST = TaskKind(
    ForecastModel,
    forecast.check,
    forecast.tune,
    lambda model, dataset, _: LiveForecast(model, dataset),
    "forecast",
    ("GET", "forecast"),
    takes_signs=False,
    fleet=FleetSteps(forecast_fleet.share, forecast_fleet.train, forecast_fleet.prepare, batch_size=25),
)
TASKS: dict[str, TaskKind[Any, Any]] = {"table": TABLE, "sensor": SENSOR, "forecast": FORECAST}
_BY_MODEL = {kind.model: kind for kind in TASKS.values()}


def kind_of(model: object) -> TaskKind[Any, Any] | None:
    """Return the task that made a model, or None for anything else."""
    return _BY_MODEL.get(type(model))


def task_of(recipe: Recipe, dataset: DatasetView) -> Task:
    """Return the recipe's task, or else the default for this dataset."""
    if recipe.task is None and recipe.preset == "gpr-users":
        return ForecastTask(kind="forecast")
    return recipe.task or (SensorTask(kind="sensor") if dataset.time_column else TableTask(kind="table"))


def check(recipe: Recipe, dataset: DatasetView) -> Recipe:
    """Return the recipe with its defaults filled in, or raise a refusal that names what is wrong with it."""
    task, compare = task_of(recipe, dataset), [design.resolved() for design in recipe.compare]
    recipe = recipe.resolved().model_copy(update={"task": task, "compare": compare})
    kind = TASKS[task.kind]
    if recipe.signs and not kind.takes_signs:
        raise Invalid("signs_do_not_apply", f"A {kind.noun} cannot obey `signs`. Leave them out.")
    recipe = kind.check(recipe, task, dataset)
    for name in recipe.signs:
        if name not in (recipe.features or []) or dataset.types[name] != "number":
            raise Invalid("unknown_column", f"`signs` names {name!r}, which is not a number column among the features.")
    return recipe


def tune(recipe: Recipe, dataset: DatasetView, trial_log: TrialLog, live: Model | None = None) -> Tuned[Any]:
    """Tune a model by a recipe that `check` gave, and compare it with the `live` one if that is of the same task."""
    task = task_of(recipe, dataset)
    kind = TASKS[task.kind]
    return kind.tune(recipe, task, dataset, trial_log, live if kind_of(live) is kind else None)
