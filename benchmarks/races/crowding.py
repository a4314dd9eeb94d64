"""What large requests cost in memory, and how long they hold up the small ones."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import orjson

from benchmarks import data
from benchmarks.harness import Bench
from benchmarks.races.serving import ONE_ROW, model_rows, tuned
from benchmarks.results import Measure, Row, seconds_of
from benchmarks.service import Memory, Service


def _json_rows(rows: int) -> bytes:
    part = orjson.dumps(data.table(1000, 8, seed=1).drop("y").to_dicts())[1:-1]
    return b'{"rows":[%s]}' % b",".join([part] * (rows // 1000))


def _send(service: Service, path: str, body: bytes) -> None:
    """Drop the answer as it comes, so that this process has little to do."""
    with service.client.stream("POST", path, content=body) as response:
        for _ in response.raise_for_status().iter_raw():
            pass


def _longest_during(service: Service, large: list[tuple[str, bytes]], small: Callable[[], object]) -> Measure:
    """Return the longest that a small request took, of those made one after another while the large ones ran."""
    with ThreadPoolExecutor() as pool:
        sending, longest = [pool.submit(_send, service, *each) for each in large], seconds_of(small)
        while not all(each.done() for each in sending):
            longest = max(longest, seconds_of(small))
    for each in sending:
        each.result()
    return Measure(longest)


def crowding(bench: Bench) -> Iterator[Row]:
    rows, predict, times = bench.size(1_000_000, 20_000), "/v1/models/svr/predict", count(1_700_000_000)
    with bench.service() as service:
        tuned(service, "svr", model_rows(bench))
        service.call("POST", "/v1/datasets?name=live&time_column=time")

        def ask() -> None:
            service.call("POST", predict, json=ONE_ROW)

        def feed() -> None:
            service.call("POST", "/v1/datasets/live/rows", content=f"time,flow\n{next(times)},1.5\n")

        ask()
        feed()
        body, memory = _json_rows(rows), Memory(service.process.pid)
        seconds = seconds_of(lambda: _send(service, predict, body))
        yield Row(f"A `predict` of {rows:,} × 8 in JSON", Measure(seconds, gigabytes=memory.gigabytes), target="1 GB")
        body = _json_rows(rows // 3)
        for work, path in (("`predict`", predict), ("upload", "/v1/datasets?name=json")):
            longest = _longest_during(service, [(path, body)], ask)
            yield Row(f"Longest one-row `predict` during a JSON {work} of {len(body) / 1e6:.0f} MB", longest)
        file = data.table(rows, 19).write_csv().encode()
        longest = _longest_during(service, [(f"/v1/datasets?name=csv{k}", file) for k in range(2)], feed)
        yield Row(f"Longest one-row CSV write during two uploads of {rows:,} × 20, SQLite", longest)
