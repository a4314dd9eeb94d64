"""The record of values that were replaced, withdrawn or restored."""

import uuid

import polars as pl
import pytest

DAYS = [f"2024-05-0{day}T08:00:00Z" for day in (1, 2, 3)]


class Log:
    def __init__(self, client, times=DAYS, **options):
        self.client, name = client, f"c-{uuid.uuid4().hex[:8]}"
        rows = [{"time": time, "TN": 9.0 + k, "line": "a"} for k, time in enumerate(times)]
        client.post("/v1/datasets", params={"name": name} | options, json={"rows": rows}).raise_for_status()
        self.path = f"/v1/datasets/{name}"

    def write(self, time, query=None, **cells):
        self.client.post(f"{self.path}/rows", params=query, json={"rows": [{"time": time} | cells]}).raise_for_status()

    def get(self, what, **query):
        return self.client.get(f"{self.path}/{what}", params=query).raise_for_status().json()

    def changes(self, **query):
        items = self.get("corrections", **query)["items"]
        return [tuple(item[name] for name in ("action", "column", "time", "old", "new", "reason")) for item in items]


def test_a_correction_keeps_both_values_who_and_why(client):
    log = Log(client)
    lab = {"X-API-Key": client.post("/v1/keys", json={"name": "night lab", "scope": "write"}).json()["key"]}
    rows = {"rows": [{"time": DAYS[1], "TN": 1.0, "line": "a"}]}
    client.post(f"{log.path}/rows", params={"reason": "Typo"}, json=rows, headers=lab).raise_for_status()
    log.write(DAYS[0], line="b")
    log.write("2024-05-04T08:00:00Z", TN=3)
    sample = {"samples": [{"column": "TN", "time": DAYS[2], "quality": "bad"}]}
    client.post(f"{log.path}/samples?reason=Spilt", json=sample).raise_for_status()
    assert log.changes() == [
        ("replaced", "TN", DAYS[2], 11, None, "Spilt"),
        ("replaced", "line", DAYS[0], "a", "b", None),
        ("replaced", "TN", DAYS[1], 10, 1, "Typo"),
    ]
    (found,) = log.get("corrections", columns="TN", end=DAYS[2])["items"]
    assert found["who"] == "night lab"
    assert log.get("corrections", limit=2)["next"] == 2
    assert log.changes(offset=2) == log.changes()[2:]


def test_a_withdrawal_is_recorded_listed_and_undone(client):
    log, second = Log(client), {"start": DAYS[1], "end": DAYS[2]}
    assert log.get("rows", withdrawn=True)["rows"] == []
    client.delete(f"{log.path}/rows", params=second | {"reason": "Wrong bottle"}).raise_for_status()
    client.delete(f"{log.path}/rows", params=second | {"reason": "Again"}).raise_for_status()
    hidden = log.get("rows", withdrawn=True)
    assert (hidden["rows"], hidden["ids"]) == ([{"time": DAYS[1], "TN": 10, "line": "a"}], [2])
    client.post(f"{log.path}/rows/restore", params={"ids": "2", "columns": "TN"}).raise_for_status()
    assert log.get("rows", withdrawn=True)["rows"] == [{"time": DAYS[1], "TN": None, "line": "a"}]
    log.write(DAYS[1], line="c")
    assert log.changes() == [
        ("entered", "line", DAYS[1], None, "c", None),
        ("restored", "TN", DAYS[1], None, 10, None),
        ("withdrawn", "TN", DAYS[1], 10, None, "Wrong bottle"),
        ("withdrawn", "line", DAYS[1], "a", None, "Wrong bottle"),
    ]


def test_with_no_key_a_second_value_for_a_time_is_recorded(client):
    log = Log(client, key_column="")
    log.write(DAYS[0], TN=4)
    assert log.changes() == [("repeated", "TN", DAYS[0], 9, 4, None)]


def test_corrections_follow_a_change_of_zone_and_leave_out_plans(client):
    log = Log(client, times=[*(day[:-1] for day in DAYS), "2124-01-01T00:00:00"])
    log.write(DAYS[0][:-1], TN=4)
    log.write("2124-01-01T00:00:00", TN=5)
    client.patch(log.path, json={"timezone": "Asia/Shanghai"}).raise_for_status()
    assert log.changes() == [("replaced", "TN", "2024-05-01T00:00:00Z", 9, 4, None)]


@pytest.mark.parametrize(("columns", "unlisted"), [(1, 0), (499, 200)])
def test_a_large_change_is_listed_or_counted_in_full(client, columns, unlisted):
    name, times = f"c-{uuid.uuid4().hex[:8]}", pl.int_range(1200, eager=True) * 60 + 1_700_000_000
    data = pl.DataFrame({"time": pl.from_epoch(times)} | {f"x{k}": 1.5 for k in range(columns)})
    client.post(f"/v1/datasets?name={name}", content=data.write_csv()).raise_for_status()
    again = data.select("time", x0=2.5).write_csv()
    client.post(f"/v1/datasets/{name}/rows?replace=true&reason=Rescaled", content=again).raise_for_status()
    items = client.get(f"/v1/datasets/{name}/corrections?limit=10000").json()["items"]
    assert sum(item["unlisted"] for item in items) == unlisted
    assert sum((item["old"], item["new"]) == (1.5, 2.5) for item in items) == 1200 - unlisted
