"""Events, deliveries and stored answers through kills, failing receivers, a restore and an outage of the database."""

import json
import os
import signal
from contextlib import closing
from datetime import timedelta

import sqlalchemy as sa

from app.alerts.events import Events
from app.alerts.tables import deliveries, events
from app.engine.retention import Retention
from app.infra.database import Database, now
from app.settings import Settings
from tests.alerts.steps import Plant, gauges, states
from tests.harness import Installation, eventually, running_postgres


def everything_in(database_url):
    """The text of every table, those of DBOS too."""
    with closing(Database(database_url)) as database, database.reading() as connection:
        tables = sa.MetaData()
        for schema in (None,) if database.is_sqlite else (None, "dbos"):
            tables.reflect(connection, schema=schema)
        found = [list(connection.exec_driver_sql(f"SELECT * FROM {name}")) for name in tables.tables]
    return repr([tuple(row) for rows in found for row in rows])


def test_events_arrive_in_order_under_their_ids_through_failures_a_kill_and_a_restore(installation, install, hook):
    server = installation.serve(workers=1, engine=True, log_level="debug", secret_key="the key of both hosts")
    client, plant = server.client, Plant(server.client)
    channel = hook.channel(client, "/hunter2?token=hunter2")
    alert, path = plant.alert(channels=[channel["name"]]), f"/v1/channels/{channel['name']}"
    hook.status = 503
    for level in (12, 8, 12):
        plant.set(level)
    failing = eventually(lambda: (shown := client.get(path).json())["failures"] >= 2 and shown)
    assert (failing["state"], failing["waiting"]) == ("failing", 3)
    assert (failing["error"], failing["address"]) == ("It answered 503 Service Unavailable.", hook.url)
    assert gauges(client, channel=channel["name"])["channel_waiting"] == 3
    assert installation.run("backup", str(backup := installation.home / "backup.db")).returncode == 0

    hook.answer.clear()  # The engine dies after the receiver has the message, and before it knows.
    hook.status = 200
    hook.taken(1)
    os.kill(*server.children("engine"), signal.SIGKILL)
    hook.answer.set()
    ids = [event["id"] for event in plant.events(alert)]
    hook.taken(4)
    eventually(lambda: client.get(path).json()["waiting"] == 0)
    assert list(dict.fromkeys(json.loads(request[2])["id"] for request in hook.requests)) == ids
    assert [message["id"] for message in hook.taken()][-3:] == ids
    plant.set(12.1)
    assert states(plant.events(alert)) == ["raised", "cleared", "raised"]
    shown = "".join(client.get(each).text for each in (path, "/v1/channels", "/v1/audit", "/v1/events", "/metrics"))
    for secret in ("hunter2", channel["secret"]):
        assert secret not in shown + server.output + everything_in(server.database_url)
    server.stop()

    hook.requests.clear()
    with install() as other:
        assert other.run("restore", str(backup)).returncode == 0
        other.start("engine", secret_key="the key of both hosts")
        assert [message["id"] for message in hook.taken(3)] == ids
        with closing(Database(other.database_url)) as restored:
            assert Events(restored).acknowledge(ids[0], "me", None).acknowledged.who == "me"

    with closing(Database(server.database_url)) as database:
        with database.writing() as transaction:
            transaction.execute(events.update().values(recorded=now() - timedelta(days=2)))
        Retention(database, Settings(keep_events_days=1)).sweep()
        with database.reading() as connection:  # The last one is still open.
            assert connection.scalars(sa.select(events.c.id)).all() == ids[2:]
            assert connection.scalars(sa.select(deliveries.c.event_id)).all() == ids[2:]


def test_an_old_answer_is_never_good_and_its_metrics_outlast_an_outage(tmp_path):
    def judged():
        (prediction,) = (page := client.get("/v1/current").json())["items"][0]["predictions"]
        return page["engine_running"], prediction["quality"], [reason["code"] for reason in prediction["reasons"]]

    with running_postgres() as postgres, closing(Installation(tmp_path, postgres.new_database())) as installation:
        client = installation.serve(workers=1).client
        plant = Plant(client)
        assert (plant.current()["error"]["code"], judged()[:2]) == ("not_evaluated", (False, "bad"))
        engine, alert = installation.start("engine"), plant.alert()
        plant.set(12)
        plant.events(alert, 1)
        eventually(lambda: judged() == (True, "good", []))
        before = gauges(client, model=plant.name)
        assert (before["model_exceedance"] > 0.99, before["alert_raised"], before["model_quality"]) == (True, 1, 192)
        with postgres.stopped():
            during = gauges(client, model=plant.name)
            assert (during["model_exceedance"], during["alert_raised"]) == (before["model_exceedance"], 1)
            assert (during["model_quality"], gauges(client)["database_up"]) == (64, 0)
            assert judged() == (False, "uncertain", ["stale"])
        eventually(lambda: judged() == (True, "good", []))
        assert states(plant.events(alert)) == ["raised"]
        engine.stop()
        eventually(lambda: judged() == (False, "uncertain", ["stale"]))
        assert (gauges(client)["engine_up"], gauges(client, model=plant.name)["model_quality"]) == (0, 64)
