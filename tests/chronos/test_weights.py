"""`softgauge weights fetch`, and a service that uses what it fetched."""

import os

import numpy as np
import polars as pl

from app.core.chronos import packed, weights
from app.core.chronos.network import Chronos
from tests.core.series import noisy, traffic
from tests.service.calls import tune, upload


def test_a_wrong_copy_is_refused_and_leaves_nothing(installation, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    refused = installation.run("weights", "fetch", "--from", tmp_path)
    assert (refused.returncode, weights.SHA256 in refused.stderr) == (1, True)
    assert [file.name for file in (installation.home / "weights").iterdir() if file.suffix != ".lock"] == []


def test_weights_from_a_folder_are_used_with_no_restart(installation, weights_folder):
    client, frame = installation.serve(workers=1).client, noisy(traffic, 150)
    name = upload(client, pl.DataFrame({"time": frame.times.astype("datetime64[us]"), **frame.columns}))

    def version(number):
        tune(client, name, target="y", method="linear", task={"kind": "forecast", "steps": 4})
        return client.get(f"/v1/models/{name}/versions/{number}").json()

    assert "softgauge weights fetch" in " ".join(version(1)["notes"])
    assert installation.run("weights", "fetch", "--from", weights_folder).returncode == 0
    assert version(2)["forecast"]["experts"]["chronos-2"] > 0
    first, second = (client.get(f"/v1/models/{name}/forecast?version={k}").json()["predictions"][0] for k in (1, 2))
    assert (second["remarks"], 0 < abs(second["value"] - first["value"]) < 10) == ([], True)


def test_the_packed_copy_answers_as_the_published_weights_do_unless_it_is_damaged(weights_folder, tmp_path):
    network, file = Chronos.read(weights.file_in(weights_folder)), tmp_path / "copy.packed"
    past, future = np.sin(np.arange(100) / 4)[None], np.full((1, 8), np.nan)
    (tmp_path / "no-folder").touch()
    packed.keep(network, tmp_path / "no-folder" / file.name)
    packed.keep(network, file)
    np.testing.assert_array_equal(packed.mapped(file).quantiles(past, future), network.quantiles(past, future))
    np.memmap(file, np.uint8)[100_000_000] ^= 1
    assert packed.mapped(file) is None
    os.truncate(file, 1000)
    assert packed.mapped(file) is None
