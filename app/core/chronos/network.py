"""The Chronos-2 network: from the past of a series, and from covariates, to quantiles of its next steps.

The series is cut into patches of 16 periods. Each block attends along time, then across the series of the group.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open

from app.core.chronos.layers import Dense, Rectified, Residual, attend, normalized, paired, rotate
from app.core.compiled import threads
from app.core.data.arrays import Array, Floats, Mask

PATCH, BLOCKS, MAX_CONTEXT, MAX_STEPS = 16, 12, 8192, 1024
LEVELS = np.array([0.01, *np.arange(1, 20) / 20, 0.99])
"""The probabilities of the quantiles that it gives."""

Tensors = Callable[[str], Array]


@dataclass(frozen=True)
class _Block:
    gains: list[Array]
    widen: Dense
    narrow: Rectified
    time_in: Dense
    time_out: Dense
    group_in: Dense
    group_out: Dense
    group_of_one: Dense
    """A lone series attends only to itself, so its four matrices come down to the product of two."""

    @classmethod
    def read(cls, tensor: Tensors, number: int) -> "_Block":
        def weights(name: str) -> Array:
            return tensor(f"encoder.block.{number}.layer.{name}.weight")

        (q, k, v, o), group = ([weights(f"{layer}.self_attention.{part}") for part in "qkvo"] for layer in "01")
        matrices = np.vstack([paired(q), paired(k), v]), o, np.vstack(group[:3]), group[3], group[3] @ group[2]
        gains = [weights(f"{layer}.layer_norm") for layer in "012"]
        return cls(gains, Dense.of(weights("2.mlp.wi")), Rectified.of(weights("2.mlp.wo")), *map(Dense.of, matrices))

    def __call__(self, x: Array, seen: Mask, group: int, last: int) -> Array:
        """Transform (series, patch, width), whose series go in groups. With `last`, return only the last patches."""
        projected = self.time_in(normalized(x, self.gains[0]))
        rotate(projected)
        x = x[:, -last:] + self.time_out(attend(projected, seen, last))
        if group == 1:
            x += self.group_of_one(normalized(x, self.gains[1]))
        else:
            grouped = x.reshape(-1, group, *x.shape[1:]).swapaxes(1, 2)
            members = seen[:, -last:].reshape(len(grouped), group, -1).swapaxes(1, 2).reshape(-1, group)
            projected = self.group_in(normalized(grouped, self.gains[1]))
            grouped += self.group_out(attend(projected, members)).reshape(grouped.shape)
            x = grouped.swapaxes(1, 2).reshape(x.shape)
        return np.asarray(x + self.narrow(self.widen(normalized(x, self.gains[2]))))


def _residual(tensor: Tensors, name: str) -> Residual:
    layers = [f"{name}_patch_embedding.{layer}_layer" for layer in ("hidden", "output", "residual")]
    hidden, output, direct = (Dense.of(tensor(f"{layer}.weight")) for layer in layers)
    biases = [tensor(f"{layer}.bias") for layer in layers]
    return Residual(hidden, biases[0], output, direct, biases[1] + biases[2])


@dataclass(frozen=True)
class Chronos:
    embed: Residual
    separator: Array
    """The token between the past and the future."""
    blocks: list[_Block]
    gains: Array
    unembed: Residual

    @classmethod
    def read(cls, file: Path) -> "Chronos":
        """Load the published `model.safetensors`. It then takes 300 MB."""
        with safe_open(file, "numpy") as opened:
            tensor = opened.get_tensor
            blocks = threads.each(lambda number: _Block.read(tensor, number), range(BLOCKS))
            gains = tensor("encoder.final_layer_norm.weight")
            return cls(
                _residual(tensor, "input"), tensor("shared.weight")[1], blocks, gains, _residual(tensor, "output")
            )

    def quantiles(self, past: Floats, future: Floats) -> Floats:
        """Return the quantiles (..., steps, 21) at `LEVELS` of the first series of each group, in its own unit.

        `past` is (..., series, periods) and `future` is (..., series, steps). Both are NaN where a value is unknown, as
        the first series' future is. The others are its covariates. Groups have no effect on each other.
        """
        *batch, group, steps = future.shape
        past, future = past.reshape(-1, past.shape[-1])[:, -MAX_CONTEXT:], future.reshape(-1, steps)
        known = ~np.isnan(past)
        counts = np.maximum(known.sum(axis=1, keepdims=True), 1)
        centre = np.nansum(past, axis=1, keepdims=True) / counts
        scale = np.sqrt(np.nansum(np.square(past - centre), axis=1, keepdims=True) / counts)
        scale[scale <= 1e-12 * np.abs(centre)] = 1e-5
        before, after = -past.shape[1] % PATCH, -steps % PATCH
        z = np.arcsinh((np.hstack([past, future]) - centre) / scale)
        z = np.pad(z, ((0, 0), (before, after)), constant_values=np.nan)
        now, ahead = (before + past.shape[1]) // PATCH, (steps + after) // PATCH

        times = np.broadcast_to((np.arange(z.shape[1]) - now * PATCH) / MAX_CONTEXT, z.shape)
        parts = [part.reshape(len(z), -1, PATCH) for part in (times, np.nan_to_num(z), ~np.isnan(z))]
        x = np.insert(self.embed(np.concatenate(parts, axis=2, dtype=np.float32)), now, self.separator, axis=1)
        seen = np.hstack([parts[2][:, :now].any(axis=2), np.ones((len(z), 1 + ahead), bool)])
        for block in self.blocks:
            x = block(x, seen, group, ahead if block is self.blocks[-1] else 0)
        found = self.unembed(normalized(x[::group], self.gains)).reshape(-1, ahead, len(LEVELS), PATCH)
        found = np.sinh(found.swapaxes(2, 3).reshape(len(found), -1, len(LEVELS))[:, :steps])
        return np.asarray(centre[::group, None] + scale[::group, None] * found).reshape(*batch, steps, len(LEVELS))
