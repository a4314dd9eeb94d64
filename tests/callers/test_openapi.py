"""The live OpenAPI document: readable, shown offline, and true."""

import os
import re
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.callers.aim import make_targets
from tests.callers.plant import run
from tests.connectors.plants import UaPlant
from tests.harness import ADMIN_KEY

ROOT = Path(__file__).parents[2]
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


def test_operations_have_names_descriptions_and_examples(client):
    document = client.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    names = [operation["operationId"] for operation in operations]
    assert len(set(names)) == len(names)
    assert [name for name in names if not re.fullmatch(r"[a-z]+(_[a-z]+){0,3}", name)] == []
    assert [name for name in schemas if not re.fullmatch(r"([A-Z][a-z]*)+", name)] == []
    assert [operation["operationId"] for operation in operations if not operation.get("description")] == []
    bodies = [operation.get("requestBody", {}).get("content", {}).get("application/json") for operation in operations]
    requests = {body["schema"]["$ref"].rpartition("/")[2] for body in bodies if body}
    assert {name for name in requests if not shows_an_example(schemas[name])} == set()


def shows_an_example(schema):
    fields = schema["properties"]
    return "examples" in schema or all("examples" in fields[name] for name in schema.get("required", list(fields)[:1]))


def test_the_reference_page_needs_no_other_host(server):
    page = httpx.get(f"{server.url}/docs", trust_env=False).text
    assert "://" not in page
    assert '"validatorUrl": null' in page
    parts = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert {Path(part).suffix for part in parts} >= {".js", ".css", ".json"}
    assert {httpx.get(server.url + part, trust_env=False).status_code for part in parts} == {200}


@pytest.fixture
def plant_url(tmp_path):
    with closing(UaPlant(tmp_path)) as plant:
        yield plant.url


@pytest.mark.timeout(3600)
def test_no_answer_is_a_500_or_departs_from_the_schema(installation, plant_url, tmp_path):
    """FUZZ="--max-examples 150 --phases examples,coverage,fuzzing" makes a longer run."""
    server, worker = installation.serve(), installation.start("worker", "--workers", "1")
    engine = installation.start("engine")
    make_targets(server.client, plant_url)
    engine.stop()  # It has raised an event.
    worker.stop()  # The jobs that are submitted from here on would only take time.
    options = ["--checks", CHECKS, "--seed", "0", "--generation-database", "none", "--no-shrink", "--no-color"]
    options += ["--header", f"X-API-Key: {ADMIN_KEY}", "--generation-with-security-parameters", "false"]
    options += ["--suppress-health-check", "all", "--warnings", "off", "--continue-on-failure"]
    options += os.environ.get("FUZZ", "--max-examples 15 --phases examples,fuzzing").split()
    hooks = {"SCHEMATHESIS_HOOKS": "tests.callers.aim", "PYTHONPATH": str(ROOT), "no_proxy": "*"}
    hooks["PLANT_URL"] = plant_url
    program = Path(sys.executable).with_name("schemathesis")
    run(program, "run", f"{server.url}/openapi.json", *options, cwd=tmp_path, env=os.environ | hooks)
    reached = set(re.findall(r'_count{operation="(\w+)",status="2', server.client.get("/metrics").text))
    paths = server.client.get("/openapi.json").json()["paths"].values()
    # A new operation may need a line in `make_valid`.
    assert {operation["operationId"] for path in paths for operation in path.values()} - reached == set()
