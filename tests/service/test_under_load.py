"""What a service meets when it is busy, crowded, killed, or on a small machine."""

import os
import re
import resource
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from subprocess import PIPE

import orjson
import polars as pl
import pytest
import sqlalchemy as sa

from app.core.cores import usable_cores
from app.datasets.schemas import CreateOptions
from app.datasets.service import Datasets
from app.jobs import tables
from app.jobs.queue import Queue
from app.jobs.recovery import SWEEP_SECONDS, Recovery
from app.jobs.schemas import JobRequest
from app.jobs.service import Jobs
from app.models.cache import ModelCache
from app.models.service import Models
from tests.service.calls import predict, table, tune, upload
from tests.service.test_limits import capped
from tests.service.wire import api_in_process, connect

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they read /proc, and limit a running process")


def megabytes(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def test_silence_counts_against_a_worker_only_while_it_could_write(database):
    with closing(Datasets(database)) as datasets:
        datasets.create(lambda: table(80).write_csv().encode(), CreateOptions(name="d"))
        jobs = Jobs(database, datasets, models := Models(database), ModelCache(models, datasets))
        job = jobs.submit(JobRequest(model="m", dataset="d", target="y"))
    Queue(database).forget(job.id, 1)  # As if a worker had taken it.
    recovery = Recovery(database, timeout_seconds=2 * SWEEP_SECONDS)

    def sweep(times):
        for _ in range(times):
            recovery.sweep()
        with database.reading() as connection:
            return connection.scalar(sa.select(tables.jobs.c.crashes))

    assert sweep(1) == 0
    with ThreadPoolExecutor() as pool:
        if database.is_sqlite:
            with database.writing():
                sweeping = pool.submit(sweep, 2)
                with pytest.raises(TimeoutError):
                    sweeping.result(3 * SWEEP_SECONDS)
        assert (sweeping.result() if database.is_sqlite else sweep(2)) == 0
    assert sweep(1) == 1


def test_more_silent_connections_than_files_shut_nobody_out(installation):
    server = installation.serve()
    soft, hard = resource.prlimit(server.pid, resource.RLIMIT_NOFILE)
    assert soft >= min(hard, 65_536)
    assert server.client.get("/v1/keys").is_success
    with capped(server, resource.RLIMIT_NOFILE, 400), ExitStack() as silent:
        for _ in range(600):
            silent.enter_context(connect(server))
        server.wait_for("near the limit on open files")
        assert server.client.post("/v1/keys", json={}).is_success
        with connect(server) as newcomer:
            newcomer.sendall(b"GET /health/ready HTTP/1.1\r\n\r\n")
            assert newcomer.recv(12) == b"HTTP/1.1 200"


def test_a_long_predict_takes_little_more_memory_than_its_body(server, client):
    tune(client, name := upload(client))
    rows = table(1000).drop("y").with_columns(b=None).to_dicts()  # So that each answer has a reason.
    expected = predict(client, name, rows)
    body = b'{"rows": [%s]}' % b",".join([orjson.dumps(rows)[1:-1]] * 300)
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")
    before, found = megabytes(server.pid, "VmRSS"), client.post(f"/v1/models/{name}/predict", content=body)
    assert megabytes(server.pid, "VmHWM") - before < 120
    assert orjson.loads(found.content) == expected | {"predictions": expected["predictions"] * 300}
    some = pl.DataFrame(rows * 25).fill_null(0.5).write_csv()
    as_csv = pl.read_csv(client.post(f"/v1/models/{name}/predict?format=csv", content=some).content)
    assert (len(as_csv), as_csv["value"].round(9).n_unique()) == (25_000, 1000)


def test_a_live_feed_waits_for_no_large_upload(server, client, tmp_path, monkeypatch):
    name, large, create = upload(client), table(40_000).write_csv(), Datasets.create
    reading, done = threading.Semaphore(0), threading.Event()

    def slowly(*arguments):
        reading.release()
        assert done.wait(60)
        return create(*arguments)

    monkeypatch.setattr(Datasets, "create", slowly)
    with api_in_process(server.database_url, tmp_path) as api, ThreadPoolExecutor() as pool:
        uploads = [pool.submit(api.client.post, f"/v1/datasets?name={name}-{k}", content=large) for k in range(3)]
        assert all(reading.acquire(timeout=60) for _ in range(2))
        try:
            assert api.client.post(f"/v1/datasets/{name}/rows", content="a,b\n0.5,0.25\n").json()["written"] == 1
            assert not reading.acquire(blocking=False)  # The third waits for memory.
        finally:
            done.set()
        assert [each.result().status_code for each in uploads] == [201] * 3


HOLDING = """
import sys, pathlib
from app.runtime.metrics_folder import metrics_folder
with metrics_folder(pathlib.Path(sys.argv[1])) as folder:
    print(folder, flush=True)
    input()
"""


def test_a_start_removes_the_metrics_of_a_killed_service_and_not_of_a_living_one(installation):
    command, pipes = [sys.executable, "-c", HOLDING, installation.home], {"stdin": PIPE, "stdout": PIPE}
    with (
        subprocess.Popen(command, text=True, **pipes) as living,
        subprocess.Popen(command, text=True, **pipes) as killed,
    ):
        folders = [Path(each.stdout.readline().strip()) for each in (living, killed)]
        killed.kill()
        killed.wait()
        installation.serve()
        assert [folder.exists() for folder in folders] == [True, False]
        living.communicate("\n")
    assert not folders[0].exists()


COMPILING = """
import os
from app.core.compiled.jit import compiled
from app.runtime import kernels

@compiled
def warmed_up():
    pass

def warm_up():
    warmed_up()
    print(os.getpid(), flush=True)

kernels.warm_up, kernels.warmed_up = warm_up, warmed_up
"""


def test_kernels_are_compiled_by_a_process_that_then_ends(tmp_path):
    (tmp_path / "toy.py").write_text(COMPILING)
    main = "import toy, os\nif __name__ == '__main__':\n    toy.kernels.ensure_compiled()\n"
    (tmp_path / "start.py").write_text(main + "    print(os.getpid(), sum(toy.warmed_up.stats.cache_hits.values()))")
    *_, compiler, own, hits = subprocess.check_output([sys.executable, "start.py"], cwd=tmp_path, text=True).split()
    assert compiler.isdigit()
    assert (compiler != own, hits) == (True, "1")


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a.slice/own", {"a.slice/cpu.max": "50000 100000", "a.slice/own/cpu.max": "400000 100000"}, 1),
        ("3:cpu,cpuacct:/docker/1", {"cpu,cpuacct/cpu.cfs_quota_us": "200", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 2),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_cpu_quota_bounds_the_cores(tmp_path, monkeypatch, groups, files, quota):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    for path, text in ({f"sys/fs/cgroup/{name}": files[name] for name in files} | {"proc/self/cgroup": groups}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    assert usable_cores(tmp_path) == quota


@pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="it has only one build to choose")
@pytest.mark.parametrize(("lacking", "build"), [("", "32"), ("X86_V3", "compat")])
def test_polars_is_loaded_in_a_build_that_the_processor_can_run(lacking, build):
    script = "import sys, app.infra.resources as r; r.choose_polars_build(); import polars; print(*sys.modules)"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("POLARS")}
    modules = subprocess.check_output(
        [sys.executable, "-c", script], env=environment | {"NPY_DISABLE_CPU_FEATURES": lacking}, text=True
    )
    assert set(re.findall(r"_polars_runtime_(\w+)", modules)) == {build}


def test_compose_overrides_no_setting_of_the_env_file():
    settings = re.findall(r"^\s+(SOFTGAUGE_\w+): (.*)", Path("docker-compose.yml").read_text(), re.MULTILINE)
    assert settings
    assert all(value.startswith(f"${{{name}:-") for name, value in settings)
