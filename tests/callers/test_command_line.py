import csv
import signal
import socket

import httpx
import polars as pl
import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.client.connection import saved_key
from tests.harness import ADMIN_KEY, SOFTGAUGE, Process
from tests.service.calls import sites, table, truth, upload


@pytest.fixture
def softgauge(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = {"SOFTGAUGE_URL": server.url, "SOFTGAUGE_API_KEY": ADMIN_KEY, "SOFTGAUGE_HOME": str(tmp_path)}
    return lambda *arguments, **changes: CliRunner().invoke(cli, arguments, env=environment | changes)


def test_upload_tune_predict(softgauge, tmp_path):
    table().write_csv("März export (2).csv")
    assert "'M-rz-export-2' has 300 rows" in softgauge("upload", "März export (2).csv").stdout
    table(50, seed=1).write_parquet("more.parquet")
    assert "has 350 rows" in softgauge("upload", "more.parquet", "--name", "M-rz-export-2", "--append").stdout

    tuned = softgauge("tune", "M-rz-export-2", "y", "--model", "by-cli", "--method", "gpr", "--set", "seed=3")
    assert tuned.exit_code == 0, tuned.output
    assert "100%" in tuned.stderr
    assert all(words in tuned.stdout for words in ("RMSE", "gpr", "baseline: mean", "Version 1 of 'by-cli' is live"))

    (tmp_path / "new.csv").write_text("a;b\n0,5;-0,5\nBad;Bad\n")
    predicted = softgauge("predict", "by-cli", "new.csv", "--limit", "0")
    first, second = csv.DictReader(predicted.stdout.splitlines())
    assert float(first["value"]) == pytest.approx(truth(0.5, -0.5), abs=0.2)
    assert float(first["exceedance"]) > 0.99
    assert (second["value"], second["quality"]) == ("", "bad")
    assert predicted.stderr == "Predicted 2 rows: 1 good, 0 uncertain, 1 bad.\n"
    softgauge("predict", "by-cli", "new.csv", "--limit", "0", "-o", "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == predicted.stdout_bytes


def test_a_fleet_shows_its_progress_and_names_the_members_that_fail(softgauge, client):
    name = upload(client, sites(2).with_columns(pl.lit(0).alias("site-shut")))
    tuned = softgauge("fleet", name, "site-*", "--steps", "3", "--budget", "2", "-o", "ahead.csv")
    assert tuned.exit_code == 0, tuned.output
    assert all(words in tuned.stderr for words in ("2 of 3 tuned, 1 failed", "100%"))
    assert all(words in tuned.stdout for words in (f"{name}.site-1", "site-shut failed: ", "2 of its 3 members"))
    assert pl.read_csv("ahead.csv")["target"].to_list() == ["site-0"] * 3 + ["site-1"] * 3 + ["site-shut"]
    assert "matches no" in softgauge("fleet", name, "shop-*").output


def test_a_refusal_says_how_to_go_on(softgauge, tmp_path):
    (tmp_path / "by-cli-lab.csv").write_text("date,[red]TN\x1b[2J\n" + "01/02/2024,8\n02/02/2024,9\n" * 10)
    refused = softgauge("upload", "by-cli-lab.csv")
    assert refused.exit_code == 1
    assert "day_first" in refused.output
    assert "--set NAME=VALUE" in refused.output
    shown = softgauge("upload", "by-cli-lab.csv", "--set", "day_first=true").stdout
    assert "from 2024-02-01T00:00:00Z" in shown
    assert "[red]TN" in shown
    assert "\x1b[2J" not in shown


def test_a_failure_writes_no_output(softgauge, tmp_path):
    (tmp_path / "new.csv").write_text("a\n1\n")
    assert "no-such-model" in softgauge("predict", "no-such-model", "new.csv", "-o", "out.csv").output
    assert not (tmp_path / "out.csv").exists()
    assert "overwrite" in softgauge("predict", "any", "new.csv", "-o", "new.csv").output


def test_an_empty_file_makes_no_dataset(softgauge, client, tmp_path):
    (tmp_path / "by-cli-empty.csv").touch()
    assert "is empty" in softgauge("upload", "by-cli-empty.csv").output
    assert client.get("/v1/datasets/by-cli-empty").status_code == 404


def test_no_service_and_no_key_are_explained(softgauge):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "No answer from" in softgauge("tune", "d", "y", "--url", f"127.0.0.1:{closed.getsockname()[1]}").output
    assert "Set SOFTGAUGE_API_KEY" in softgauge("tune", "d", "y", SOFTGAUGE_API_KEY="").output


def test_the_saved_key_is_only_for_this_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTGAUGE_HOME", str(tmp_path))
    (tmp_path / "admin.key").write_text("secret")
    assert saved_key(httpx.URL("http://localhost:8000")) == "secret"
    assert saved_key(httpx.URL("http://plant.example:8000")) is None


def test_ctrl_c_cancels_the_job(server, client, tmp_path):
    endless = ["--method", "grnn", "--set", 'search={"population": 100, "iterations": 10000}']
    command = [SOFTGAUGE, "tune", upload(client), "y", *endless, "--url", server.url, "--key", ADMIN_KEY]
    process = Process(command, None, tmp_path / "log")
    job = process.wait_for(r"job\s(\w+)\.")[1]
    assert process.stop(signal.SIGINT) == 1
    assert client.get(f"/v1/jobs/{job}").json()["status"] == "cancelled"
