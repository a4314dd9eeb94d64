"""A fleet's jobs, run one by one on a real database, with a kind of task whose shared steps misbehave."""

from contextlib import closing, suppress
from dataclasses import replace

import pytest

from app.core import tasks
from app.datasets.schemas import CreateOptions
from app.datasets.service import Datasets
from app.fleets.schemas import FleetRequest
from app.fleets.service import Fleets, mark_deleted
from app.fleets.worker import FleetWorker
from app.jobs.recovery import Recovery
from app.jobs.tables import jobs
from app.models.cache import ModelCache
from app.models.service import Models
from app.models.tables import versions
from tests.service.calls import outputs

REQUEST = {"name": "f", "dataset": "d", "targets": ["y-*"], "features": ["a", "b"], "method": "linear"}


class Crash(BaseException):
    """Stands for the end of the worker's process."""


@pytest.fixture
def run(database, monkeypatch):
    """Tunes a fleet of twelve in batches of three, and gives it with the targets of each batch that was trained."""
    with closing(Datasets(database)) as datasets:
        datasets.create(lambda: outputs(12).write_csv().encode(), CreateOptions(name="d"))
        fleets = Fleets(database, datasets, ModelCache(Models(database), datasets))
        next_job = jobs.select().filter_by(status="queued").order_by(jobs.c.priority).limit(1)

        def run(before=lambda targets: None, share=lambda *_: {"found": 1}):
            trained = []

            def train(shared, recipes, dataset, trial_log, live):
                assert shared == {"found": 1}
                before(targets := [recipe.target for recipe in recipes])
                trained.append(targets)
                return [tasks.tune(recipe, dataset, trial_log) for recipe in recipes]

            steps = tasks.FleetSteps(share, train, sample_size=2, batch_size=3)
            monkeypatch.setitem(tasks.TASKS, "table", replace(tasks.TABLE, fleet=steps))
            fleets.submit(FleetRequest(**REQUEST))
            while True:
                with database.reading() as connection:
                    if not (job := connection.execute(next_job).first()):
                        return fleets.get("f"), trained
                with suppress(Crash):
                    FleetWorker(database, "a worker", timeout_seconds=15).run(job.id, job.attempt)
                    continue
                Recovery(database, 15).retry(job.id, job.attempt, "crashed")

        yield run


def failing(fault):
    def before(targets):
        if "y-4" in targets:
            raise fault

    return before


def errors(fleet):
    return {member.target: member.error for member in fleet.members if member.status != "succeeded"}


def test_settings_are_searched_on_a_spread_sample_and_members_train_in_batches(run):
    samples = []
    fleet, trained = run(share=lambda recipes, *_: samples.append([r.target for r in recipes]) or {"found": 1})
    assert samples == [["y-0", "y-6"]]
    assert trained == [[f"y-{k}" for k in range(first, first + 3)] for first in (0, 3, 6, 9)]
    assert errors(fleet) == {}


@pytest.mark.parametrize(("fault", "cause"), [(ValueError("no good"), "no good"), (Crash(), "lost its worker")])
def test_a_member_that_breaks_its_whole_batch_fails_alone(run, fault, cause):
    fleet, _ = run(failing(fault))
    assert (fleet.status, list(errors(fleet))) == ("succeeded", ["y-4"])
    assert cause in errors(fleet)["y-4"]


@pytest.mark.parametrize("fault", [ValueError("no good"), Crash()])
def test_without_shared_settings_each_member_is_tuned_alone(run, fault):
    fleet, trained = run(share=lambda *_: failing(fault)(["y-4"]))
    assert (errors(fleet), trained) == ({}, [])
    assert "tuned alone" in fleet.notes[0]


@pytest.mark.parametrize("bad", ["y-0", "y-6"])
def test_a_bad_member_in_the_sample_does_not_end_the_sharing(run, bad):
    fleet, trained = run(share=lambda recipes, *_: {"found": 1 // (bad not in [r.target for r in recipes])})
    assert (fleet.notes, len(trained)) == ([], 4)


def test_a_member_whose_live_version_is_damaged_fails_alone(run, database):
    run()
    with database.writing() as transaction:
        transaction.execute(versions.update().filter_by(model_id=Models(database).find("f.y-4").id).values(fitted=b""))
    assert list(errors(run()[0])) == ["y-4"]


def test_a_model_that_is_deleted_during_its_batch_stays_deleted(run, database):
    models = Models(database)
    models.on_delete.append(mark_deleted)
    run()
    fleet, _ = run(lambda targets: "y-4" in targets and models.delete("f.y-4"))
    assert list(errors(fleet)) == ["y-4"]
    assert (models.find("f.y-4"), models.get("f.y-5").latest) == (None, 2)
