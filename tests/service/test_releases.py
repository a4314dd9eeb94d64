"""What each release stored still gives its answers, on either database, and again after a backup."""

import json
import lzma
import stat
from pathlib import Path

import pytest

from tests.service.calls import ended, predict, upload
from tests.service.releases.write import answer

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("releases/*/answers.json"))


def roughly(cell):
    """Another processor rounds in another way."""
    return pytest.approx(cell, rel=1e-4, abs=1e-5) if isinstance(cell, float) else cell


def check(client, release):
    kept = json.loads((release / "answers.json").read_text())
    for call in kept["calls"]:
        if release.name == "0.1.0" and call["request"][1].startswith("/v1/models/table-"):
            # Their target was never negative, and such a model's bounds now stop at zero.
            call["answer"] = [row | {"lower": row["lower"] and max(row["lower"], 0.0)} for row in call["answer"]]
        expected = [{name: roughly(cell) for name, cell in row.items()} for row in call["answer"]]
        rows = zip(answer(client, *call["request"]), expected, strict=True)  # Later releases may add fields.
        assert [{name: row[name] for name in kept_row} for row, kept_row in rows] == expected, call["request"]
    assert client.get("/v1/models", headers={"X-API-Key": kept["key"]}).is_success
    client.post("/v1/models/imported/versions", content=(release / "model.softgauge").read_bytes()).raise_for_status()
    assert predict(client, "imported")["predictions"] == predict(client, "table-linear")["predictions"]
    return kept


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_database_of_a_release_answers_as_it_did(release, installation, install, tmp_path):
    file = installation.home / "softgauge.db"
    file.write_bytes(lzma.decompress((release / "softgauge.db.xz").read_bytes()))
    if installation.database_url.startswith("postgres"):
        assert installation.run("restore", file).returncode == 0
    client, backup = installation.serve().client, tmp_path / "backup"
    check(client, release)
    assert installation.run("backup", backup).returncode == 0
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert list(tmp_path.iterdir()) == [backup]
    assert "has had datasets" in installation.run("restore", backup).stderr

    with install() as new:
        restored = new.serve(workers=1).client
        (tmp_path / "cut").write_bytes(backup.read_bytes()[:100_000])
        assert "cannot be restored" in new.run("restore", tmp_path / "cut").stderr
        assert new.run("restore", backup).returncode == 0
        for path in ("/v1/audit?limit=1000", "/v1/datasets", "/v1/jobs?status=succeeded&model=table-auto"):
            assert restored.get(path).json() == client.get(path).json()
        assert ended(restored, check(restored, release)["queued"])["version"] == 1
        upload(restored)
