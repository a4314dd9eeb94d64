"""The `sh` examples of each page run, in order, against an empty service."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.harness import ADMIN_KEY, SOFTGAUGE, require

EXAMPLES = {
    page.name: blocks
    for page in sorted((Path(__file__).parent.parent / "docs").rglob("*.md"))
    if (blocks := re.findall(r"^```sh\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, installation, tmp_path):
    require("curl")
    server = installation.serve(workers=1, engine=page in ("alerts.md", "connectors.md"))
    path = f"{SOFTGAUGE.parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        [require("bash"), "-exo", "pipefail", "-c", "\n".join(EXAMPLES[page])],
        env=installation.environment() | {"URL": server.url, "KEY": ADMIN_KEY, "PATH": path, "no_proxy": "*"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0, f"{result.stderr[-2000:]}\n{result.stdout[-2000:]}"
