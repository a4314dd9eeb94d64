"""The live plant as an OPC UA server on loopback: its instruments, and variables that take a sensor's answer."""

import asyncio
import logging
import threading
from concurrent.futures import Future
from datetime import UTC, datetime

from asyncua import Server, ua

from app.demo import live
from app.demo.plant import INPUTS, TARGET

NAMESPACE = "urn:softgauge:demo"
OUTPUTS = {"value": "estimate", "lower": "lower", "upper": "upper", "quality": "quality", "heartbeat": "heartbeat"}

logging.getLogger("asyncua").setLevel(logging.CRITICAL)


def address(name: str) -> str:
    return f"nsu={NAMESPACE};s={name}"


def serve_plant(start: datetime) -> str:
    """Serve a plant that started then, on any free port, for as long as this process runs. Return its URL."""
    url: Future[str] = Future()
    threading.Thread(target=asyncio.run, args=(_serve(start, url),), name="plant", daemon=True).start()
    return url.result(timeout=120)


async def _serve(start: datetime, url: Future[str]) -> None:
    server = Server()
    await server.init()
    server.set_endpoint("opc.tcp://127.0.0.1:0")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    space = await server.register_namespace(NAMESPACE)
    plant = await server.nodes.objects.add_folder(ua.NodeId("plant", space), "plant")
    tags = {name: await plant.add_variable(ua.NodeId(name, space), name, 0.0) for name in INPUTS}
    lab = await plant.add_variable(ua.NodeId(TARGET, space), TARGET, 0.0)
    for name in OUTPUTS.values():
        initial = ua.Variant(0, ua.VariantType.Int16) if name in ("quality", "heartbeat") else ua.Variant(0.0)
        await (await plant.add_variable(ua.NodeId(name, space), name, initial)).set_writable()

    async def measure() -> datetime:
        due = live.rows_due(start)
        row = live.tags(start, due - 1, due).row(0, named=True)
        for name, node in tags.items():
            await node.write_value(ua.DataValue(ua.Variant(row[name]), SourceTimestamp=row["time"]))
        sampled, result = live.results(start, due - live.LAB_EVERY, due).row(-1)  # The newest that has arrived.
        await lab.write_value(ua.DataValue(ua.Variant(result), SourceTimestamp=sampled))
        return start + due * live.PERIOD

    next_row = await measure()
    async with server:
        url.set_result(f"opc.tcp://127.0.0.1:{server.bserver.port}")
        while True:
            await asyncio.sleep((next_row - datetime.now(UTC)).total_seconds())
            next_row = await measure()
