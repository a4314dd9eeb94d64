"""Write answers to the plant, so that no number there ever stands beside a better quality than its own.

Only the newest answer is written. Nothing is queued, and so nothing is replayed after an outage.
"""

import asyncio
import time
from collections.abc import Callable, Mapping

from app.connectors.interface import PlantWrite, Session
from app.connectors.schemas import QUALITIES, AddressState, Outputs
from app.core.data.frame import BAD, GOOD
from app.engine.evaluation import Answer
from app.engine.lease import Lease
from app.infra.times import moment

LOOK_SECONDS, HEARTBEAT_SECONDS = 0.02, 1
REFRESH_SECONDS = 5
"""An unchanged answer is written again this often, in case something else has overwritten it."""
HEARTBEAT_WRAP = 32_768


class WriteBack:
    """The outputs of one connector."""

    def __init__(self, outputs: Mapping[str, Outputs], answer: Callable[[str], Answer], lease: Lease) -> None:
        self._outputs, self._answer, self._lease = outputs, answer, lease
        self._written: dict[str, Answer] = {}
        self._qualities: dict[str, int] = {}
        """By address, as far as it is known what the plant holds."""
        self._problems: dict[str, str] = {}
        self._beats = 0

    async def run(self, session: Session) -> None:
        """Keep the plant up to date for as long as a session lasts."""
        self._written, self._qualities, self._problems = {}, {}, {}
        next_refresh = next_beat = 0.0
        while self._outputs:
            now, answers = time.monotonic(), {model: self._answer(model) for model in self._outputs}
            if now >= next_refresh:
                next_refresh = now + REFRESH_SECONDS
            else:
                answers = {model: answer for model, answer in answers.items() if answer != self._written.get(model)}
            await self._write(session, answers)
            if now >= next_beat and self._lease.fresh_since(now):
                next_beat, self._beats = now + HEARTBEAT_SECONDS, (self._beats + 1) % HEARTBEAT_WRAP
                addresses = {each.heartbeat for each in self._outputs.values() if each.heartbeat}
                await self._send(session, [PlantWrite(address, "heartbeat", self._beats) for address in addresses])
            await asyncio.sleep(LOOK_SECONDS)

    async def withdraw(self, session: Session) -> None:
        """Mark every output bad, before a session ends."""
        await self._write(session, dict.fromkeys(self._outputs, Answer()))

    def states(self) -> dict[str, AddressState]:
        """Return what was last written for each model."""
        states = {}
        for model, outputs in self._outputs.items():
            state = states[model] = AddressState(address=outputs.value)
            problems = [f"at {a!r}, {self._problems[a]}" for a in outputs.by_role().values() if a in self._problems]
            if answer := self._written.get(model):
                state.time = moment(answer.time) if answer.time else None
                state.value, state.quality = answer.numbers.get("value"), QUALITIES[answer.quality]
                if outputs.exceedance and answer.numbers and "exceedance" not in answer.numbers:
                    problems.append("it has no limit, and so no `exceedance`")
                problems += [answer.problem] if answer.problem else []
            state.error = "; ".join(problems) or None
        return states

    async def _write(self, session: Session, answers: Mapping[str, Answer]) -> None:
        """Lower the qualities that fall, write the numbers, and only then raise the qualities that rise."""
        pairs = [(self._outputs[model], answer) for model, answer in answers.items()]
        falling = {
            # A session's first doubt is written as bad, since it is not known how old the number beside it is.
            o.quality: a.quality if o.quality in self._qualities else BAD
            for o, a in pairs
            if o.quality and a.quality < self._held(o.quality)
        }
        await self._send_qualities(session, falling)
        numbers = [
            PlantWrite(address, role, answer.numbers.get(role), answer.quality, alone=not self._tells(outputs, answer))
            for outputs, answer in pairs
            for role, address in outputs.by_role().items()
            if role not in ("quality", "heartbeat")
        ]
        await self._send(session, numbers)
        final = {o.quality: BAD if o.value in self._problems else a.quality for o, a in pairs if o.quality}
        await self._send_qualities(session, {a: quality for a, quality in final.items() if falling.get(a) != quality})
        if self._lease.valid:
            self._written |= answers

    def _held(self, address: str) -> int:
        return self._qualities.get(address, GOOD)

    def _tells(self, outputs: Outputs, answer: Answer) -> bool:
        """Return whether a quality address tells the plant at least as much doubt as the answer has."""
        return outputs.quality is not None and self._held(outputs.quality) <= answer.quality

    async def _send_qualities(self, session: Session, qualities: Mapping[str, int]) -> None:
        await self._send(session, [PlantWrite(address, "quality", quality) for address, quality in qualities.items()])
        for address, quality in qualities.items():
            if self._lease.valid and address not in self._problems:
                self._qualities[address] = quality
            else:
                self._qualities.pop(address, None)

    async def _send(self, session: Session, writes: list[PlantWrite]) -> None:
        if writes and self._lease.valid:
            refused = await session.write(writes)
            for write in writes:
                if write.address in refused:
                    self._problems[write.address] = refused[write.address]
                elif write.bare is not None:  # A write with no number does not show that one would be taken.
                    self._problems.pop(write.address, None)
