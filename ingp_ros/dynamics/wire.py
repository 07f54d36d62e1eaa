"""The bytes of `dynamics_model`. docs/model-message.md is the specification."""

import math
import struct
from dataclasses import astuple, replace

import numpy as np

from ingp_ros.compiled.simd import LANES, aligned_zeros, padded
from ingp_ros.dynamics.effects.excitation import Excitation
from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.gp import kernels
from ingp_ros.gp.online.constants import MAX_ANCHORS
from ingp_ros.gp.online.options import MAX_CAPACITY, check_memory, check_shape
from ingp_ros.gp.online.predictor.evaluation import Mean, Predictor, Variance
from ingp_ros.sampling.channels import Channels

MAGIC, VERSION = b"INGP", 2
MAX_MESSAGE_BYTES = 256 * 1024**2
_HEADER = struct.Struct("<4sIQ2d10I")
_TRIANGULAR = ("whitening", "explained")


def _shapes(
    memory: Memory, kind: int, n: int, units: int, anchors: int
) -> dict[str, tuple[int, ...]]:
    """Every array, in the order in which it is sent."""
    (width, p), d, m = memory.shape, len(memory.sampled.features), len(memory.commands)
    sets, features = p if units else 1, anchors + padded(1 + width)
    return {
        "delays": (m,),
        "lags": (m,),
        "mixing": (d, width - d),
        "centre": (width + p,),
        "scale": (width + p,),
        "precisions": (p, d),
        "units": (p, units, 1 + 2 * d),
        "readout": (p, units, d),
        "coordinates": (sets, d, n),
        "lengths": (sets, d, n * (kind == kernels.LOCAL_SMOOTHNESS)),
        "weights": (p, n),
        "linear": (p, 1 + width),
        "anchors": (p, 1 + (kind == kernels.LOCAL_SMOOTHNESS), d, anchors),
        "whitening": (p, anchors, anchors),
        "explained": (p, features, features),
        "prior": (p, 2 + width),
        "noise": (p, 2 + 2 * d),
        "recent": (p,),
        "widening": (p,),
        "unconfirmed": (p,),
        "correction": (p, 2),
        "directions": (m, 1 + width),
        "variances": (p, m),
        "far_widening": (1,),
    }


def to_bytes(model: DynamicsModel) -> bytes:
    mean, variance, memory = model.predictor.mean, model.predictor.variance, model.memory
    names = "\n".join("\t".join(part) for part in astuple(memory.sampled)).encode()
    sizes = mean.kind, mean.weights.shape[1], mean.units.shape[1], variance.anchors.shape[3]
    counts = *sizes, *memory.sizes, model.n_samples, len(names)
    parts = [
        _HEADER.pack(MAGIC, VERSION, model.sequence, model.stamp, model.dt, *counts),
        names.ljust(padded(len(names)), b"\0"),
    ]
    arrays = mean._asdict() | variance._asdict() | model.excitation._asdict()
    arrays |= {
        "delays": np.array(memory.delays),
        "lags": np.array(memory.lags),
        "mixing": memory.mixing,
        "far_widening": np.array([model.far_widening]),
    }
    for name, shape in _shapes(memory, *sizes).items():
        array = (
            arrays[name][:, np.tri(shape[1], dtype=bool)] if name in _TRIANGULAR else arrays[name]
        )
        parts.append(array.astype("<f8", copy=False).tobytes())
    return b"".join(parts)


def from_bytes(data: bytes) -> DynamicsModel:
    """Raises ValueError, before allocating, for anything but a whole model of this version."""
    if not _HEADER.size <= len(data) <= MAX_MESSAGE_BYTES or data[:4] != MAGIC:
        raise ValueError(f"not a model message of at most {MAX_MESSAGE_BYTES >> 20} MiB")
    _, version, sequence, stamp, dt, *sizes, n_samples, n_text = _HEADER.unpack_from(data)
    if version != VERSION:
        raise ValueError(
            f"the model message has version {version}, and this release reads {VERSION}"
        )
    kind, n, _, anchors, depth, cells, per_step, n_filters = sizes
    try:
        lines = data[_HEADER.size : _HEADER.size + n_text].decode().split("\n")
        channels = Channels(*(tuple(line.split("\t")) if line else () for line in lines))
        d, p = len(channels.features), len(channels.targets)
        check_shape(d, p, 0)
        memory = Memory(channels, dt, depth, cells, per_step, n_filters, (), ())
        check_memory(d, p, memory.likes)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the model message is damaged: {error}") from None
    too_large = n > MAX_CAPACITY + LANES or anchors > MAX_ANCHORS or kind > kernels.DEEP_COVARIANCE
    shapes = _shapes(memory, *sizes[:4])
    counts = [
        p * math.comb(shape[1] + 1, 2) if name in _TRIANGULAR else math.prod(shape)
        for name, shape in shapes.items()
    ]
    offset = _HEADER.size + padded(n_text)
    if too_large or n % LANES or anchors % LANES or len(data) != offset + 8 * sum(counts):
        raise ValueError("the model message is damaged: its sizes do not add up")
    numbers = np.frombuffer(data, "<f8", offset=offset)
    if not np.isfinite(numbers).all():
        raise ValueError("the model message is damaged: a number is not finite")

    arrays = {name: aligned_zeros(*shape) for name, shape in shapes.items()}
    for (name, array), flat in zip(
        arrays.items(), np.split(numbers, np.cumsum(counts[:-1])), strict=True
    ):
        if name in _TRIANGULAR:
            array[:, np.tri(array.shape[1], dtype=bool)] = flat.reshape(p, len(flat) // p)
        else:
            array[...] = flat.reshape(array.shape)
    mean = Mean(kind, *(arrays[name] for name in Mean._fields[1:]))
    variance = Variance(*(arrays[name] for name in Variance._fields))
    memory = replace(
        memory, delays=tuple(arrays["delays"].tolist()), lags=tuple(arrays["lags"].tolist())
    )
    far = abs(arrays["far_widening"].item())
    excitation = Excitation(arrays["directions"], arrays["variances"])
    return DynamicsModel(
        Predictor(mean, variance), memory, excitation, sequence, stamp, n_samples, far
    )
