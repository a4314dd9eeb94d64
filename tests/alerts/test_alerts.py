"""Alerts on a running service, from a write to the event and its webhook."""

from datetime import datetime

import pytest
from standardwebhooks import Webhook

from tests.alerts.steps import LIMIT, NOISE, gauges, new_name, states
from tests.harness import eventually
from tests.service.calls import table, tune, upload


def test_a_value_that_hovers_gives_one_signed_event_which_bad_quality_does_not_clear(plant, hook, client):
    channel = hook.channel(client)
    alert = plant.alert(channels=[channel["name"]])
    for offset in (-1, 1, -0.8, 0.5, -0.5, 1):
        plant.set(LIMIT + offset * NOISE)
    (raised,) = plant.events(alert, 1)
    assert (raised["state"], raised["open"], raised["model"]) == ("raised", True, plant.name)
    assert raised["prediction"]["exceedance"] == raised["chance"] > 0.5
    assert "chance of being above 10" in raised["detail"]
    assert gauges(client, alert=alert) == {"alert_raised": 1}

    plant.call("PATCH", f"/v1/datasets/{plant.name}", json={"running": {"column": "level", "above": 5}})
    assert plant.set(0)["predictions"][0]["quality"] == "bad"
    assert plant.status(alert)["state"] == "raised"
    assert "not running" in plant.status(alert)["problem"]

    plant.set(8)
    events = plant.events(alert, 2)
    assert [(event["state"], event["open"]) for event in events] == [("raised", False), ("cleared", False)]
    assert [message["id"] for message in hook.taken(2)] == [event["id"] for event in events]
    for (_, headers, body, _), event in zip(hook.requests, events, strict=True):
        assert Webhook(channel["secret"]).verify(body, headers).items() <= event.items()
        assert headers["webhook-id"] == event["id"]


def test_a_delay_ends_with_no_new_data_and_a_lower_limit_counts(plant):
    plant.configure(limit=None, lower_limit=7)
    patient, prompt = plant.alert(for_seconds=3600), plant.alert(for_seconds=1.5)
    written = datetime.fromisoformat(plant.current()["now"])
    plant.set(6.2)
    (event,) = plant.events(prompt, 1)
    assert (datetime.fromisoformat(event["time"]) - written).total_seconds() >= 1.5
    assert "below 7" in event["detail"]
    assert (plant.status(patient)["state"], plant.events(patient)) == ("pending", [])
    plant.configure(lower_limit=None)
    assert plant.events(prompt, 2)[1]["detail"] == "The model no longer has a limit."
    assert "no `limit`" in plant.status(prompt)["problem"]


def test_a_silence_holds_messages_back_until_it_ends(plant, hook, client):
    alert = plant.alert(channels=[hook.channel(client)["name"]])
    assert plant.call("POST", f"/v1/alerts/{alert}/silence", json={"seconds": 3600})["silenced_until"]
    for count, level in enumerate((12, 8, 12), 1):
        plant.set(level)
        events = plant.events(alert, count)
    assert [(event["silenced"], event["deliveries"]) for event in events] == [(True, [])] * 3
    plant.call("POST", f"/v1/alerts/{alert}/silence", json={"seconds": 1})
    assert [message["id"] for message in hook.taken(1)] == [events[2]["id"]]
    assert plant.status(alert)["silenced_until"] is None


def test_an_event_is_acknowledged_once_by_a_write_key(plant, client):
    alert = plant.alert()
    plant.set(12)
    path = f"/v1/events/{plant.events(alert, 1)[0]['id']}/acknowledge"
    reader, writer = (client.post("/v1/keys", json={"name": s, "scope": s}).json()["key"] for s in ("read", "write"))
    unseen = {"alert": alert, "acknowledged": False, "open": True}
    assert len(plant.call("GET", "/v1/events", params=unseen)["items"]) == 1
    assert client.post(path, headers={"X-API-Key": reader}).status_code == 403
    assert client.post("/v1/channels", json={}, headers={"X-API-Key": writer}).status_code == 403
    first = plant.call("POST", path, json={"note": "On my way"}, headers={"X-API-Key": writer})["acknowledged"]
    assert (first["who"], first["note"]) == ("write", "On my way")
    assert plant.call("POST", path)["acknowledged"] == first
    assert plant.call("GET", "/v1/events", params=unseen)["items"] == []
    assert plant.status(alert)["state"] == "raised"


def test_doubt_is_raised_and_cleared_and_so_is_a_deleted_dataset(plant):
    alert = plant.alert("quality", for_seconds=0, chance=0.5)
    plant.set(8, "bad")
    plant.events(alert, 1)
    plant.set(8.1)
    plant.events(alert, 2)
    plant.call("DELETE", f"/v1/datasets/{plant.name}?force=true")
    events = plant.events(alert, 3)
    assert states(events) == ["raised", "cleared", "raised"]
    assert "was deleted" in events[2]["detail"]
    item = plant.current()
    assert (item["error"]["code"], item["predictions"][0]["quality"]) == ("dataset_gone", "bad")


def test_deleting_an_alert_or_its_model_clears_it_and_keeps_the_events(plant, hook, client):
    channel = hook.channel(client)["name"]
    first, second = plant.alert(channels=[channel]), plant.alert(channels=[channel])
    plant.set(12)
    hook.taken(2)
    assert client.delete(f"/v1/channels/{channel}").json()["code"] == "in_use"
    plant.call("DELETE", f"/v1/channels/{channel}?force=true")  # Its namesake knows nothing, and is told at once.
    plant.call("POST", "/v1/channels", json={"name": channel, "url": hook.url})
    for alert in (first, second):
        plant.call("PATCH", f"/v1/alerts/{alert}", json={"channels": [channel]})
    hook.taken(4)
    plant.call("DELETE", f"/v1/alerts/{first}")
    plant.call("DELETE", f"/v1/models/{plant.name}")
    assert client.get(f"/v1/alerts/{second}").status_code == 404
    told = {message["alert"]: message["detail"] for message in hook.taken(6) if message["state"] == "cleared"}
    assert ("alert was deleted" in told[first], "model was deleted" in told[second]) == (True, True)
    assert states(plant.events(second)) == ["raised", "cleared"]
    plant.call("DELETE", f"/v1/channels/{channel}")


def test_a_table_model_that_drifts_raises_an_alert(client):
    name = upload(client)
    tune(client, name, method="grnn")
    alert = {"name": name, "model": name}
    assert client.post("/v1/alerts", json=alert | {"when": "limit"}).json()["code"] == "other_task"
    client.post("/v1/alerts", json=alert | {"when": "drift"}).raise_for_status()
    rows = table(60, seed=1)
    client.post(f"/v1/datasets/{name}/rows", content=rows.with_columns(rows["y"] + 3).write_csv()).raise_for_status()
    (event,) = eventually(lambda: client.get("/v1/events", params={"alert": name}).json()["items"])
    assert "running RMSE has risen" in event["detail"]
    client.post(f"/v1/datasets/{name}/rows", content=table(60, seed=2).write_csv()).raise_for_status()
    eventually(lambda: client.get(f"/v1/alerts/{name}").json()["state"] == "normal")


def test_settings_that_make_no_sense_are_refused_and_changes_do_not_undo_each_other(plant, hook, client):
    for settings, code in (
        ({"model": "nobody"}, "unknown_model"),
        ({"channels": ["nobody"]}, "unknown_channel"),
        ({"chance": 0.3, "clear_chance": 0.4}, "bad_alert"),
        ({"chance": 50}, "invalid_request"),
        ({"when": "permit", "permit": "nobody"}, "unknown_permit"),
        ({"since": "2020-01-01"}, "bad_alert"),
    ):
        body = {"name": new_name(), "model": plant.name, "when": "limit"} | settings
        assert client.post("/v1/alerts", json=body).json()["code"] == code
    channel = hook.channel(client)["name"]
    path = f"/v1/alerts/{plant.alert(channels=[channel])}"
    seen = {"If-Match": client.get(path).headers["ETag"]}
    assert plant.call("PATCH", path, json={"chance": 0.9}, headers=seen)["channels"] == [channel]
    assert client.patch(path, json={"chance": 0.7}, headers=seen).status_code == 412
    plant.call("DELETE", f"/v1/channels/{channel}?force=true")
    assert (client.get(path).json()["channels"], client.get(path).json()["chance"]) == ([], pytest.approx(0.9))
