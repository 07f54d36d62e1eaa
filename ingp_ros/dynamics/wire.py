"""The bytes of `dynamics_model`. docs/model-message.md is the specification."""

import math
import struct
from dataclasses import astuple

import numpy as np

from ingp_ros.compiled.simd import LANES, aligned_zeros, padded
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.gp import kernels
from ingp_ros.gp.online.constants import MAX_ANCHORS
from ingp_ros.gp.online.options import MAX_CAPACITY, check_shape
from ingp_ros.gp.online.predictor.evaluation import Mean, Predictor, Variance
from ingp_ros.sampling.channels import Channels

MAGIC, VERSION = b"INGP", 2
MAX_MESSAGE_BYTES = 256 * 1024**2
_HEADER = struct.Struct("<4sIQ3d8I")
_TRIANGULAR = ("whitening", "explained")


def _shapes(
    kind: int, d: int, p: int, n: int, units: int, anchors: int
) -> dict[str, tuple[int, ...]]:
    """Every array, in the order in which it is sent."""
    sets, features = p if units else 1, anchors + padded(1 + d)
    return {
        "centre": (d + p,),
        "scale": (d + p,),
        "precisions": (p, d),
        "units": (p, units, 1 + 2 * d),
        "readout": (p, units, d),
        "coordinates": (sets, d, n),
        "lengths": (sets, d, n * (kind == kernels.LOCAL_SMOOTHNESS)),
        "weights": (p, n),
        "linear": (p, 1 + d),
        "anchors": (p, 1 + (kind == kernels.LOCAL_SMOOTHNESS), d, anchors),
        "whitening": (p, anchors, anchors),
        "explained": (p, features, features),
        "prior": (p, 2 + d),
        "noise": (p, 2 + 2 * d),
        "recent": (p,),
        "widening": (p,),
        "unconfirmed": (p,),
        "correction": (p, 2),
    }


def to_bytes(model: DynamicsModel) -> bytes:
    mean, variance = model.predictor.mean, model.predictor.variance
    names = "\n".join("\t".join(part) for part in astuple(model.channels)).encode()
    (p, units, d), n, anchors = mean.readout.shape, mean.weights.shape[1], variance.anchors.shape[3]
    sizes = mean.kind, d, p, n, units, anchors
    times = model.stamp, model.dt, model.command_delay
    parts = [
        _HEADER.pack(MAGIC, VERSION, model.sequence, *times, *sizes, model.n_samples, len(names)),
        names.ljust(padded(len(names)), b"\0"),
    ]
    arrays = mean._asdict() | variance._asdict()
    for name, shape in _shapes(*sizes).items():
        array = (
            arrays[name][:, np.tri(shape[1], dtype=bool)] if name in _TRIANGULAR else arrays[name]
        )
        parts.append(array.astype("<f8", copy=False).tobytes())
    return b"".join(parts)


def from_bytes(data: bytes) -> DynamicsModel:
    """Raises ValueError, before allocating, for anything but a whole model of this version."""
    if not _HEADER.size <= len(data) <= MAX_MESSAGE_BYTES or data[:4] != MAGIC:
        raise ValueError(f"not a model message of at most {MAX_MESSAGE_BYTES >> 20} MiB")
    _, version, sequence, stamp, dt, delay, *sizes, n_samples, n_text = _HEADER.unpack_from(data)
    if version != VERSION:
        raise ValueError(
            f"the model message has version {version}, and this release reads {VERSION}"
        )
    kind, d, p, n, _, anchors = sizes
    check_shape(d, p, 0)
    too_large = n > MAX_CAPACITY + LANES or anchors > MAX_ANCHORS or kind > kernels.DEEP_COVARIANCE
    shapes = _shapes(*sizes)
    counts = [
        p * math.comb(shape[1] + 1, 2) if name in _TRIANGULAR else math.prod(shape)
        for name, shape in shapes.items()
    ]
    offset = _HEADER.size + padded(n_text)
    if too_large or n % LANES or anchors % LANES or len(data) != offset + 8 * sum(counts):
        raise ValueError("the model message is damaged: its sizes do not add up")
    lines = data[_HEADER.size : _HEADER.size + n_text].decode().split("\n")
    numbers = np.frombuffer(data, "<f8", offset=offset)
    if len(lines) != 5 or not np.isfinite(numbers).all():
        raise ValueError("the model message is damaged: bad names or numbers")
    channels = Channels(*(tuple(line.split("\t")) if line else () for line in lines))
    if (len(channels.features), len(channels.targets)) != (d, p):
        raise ValueError("the model message is damaged: its names do not match its sizes")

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
    return DynamicsModel(Predictor(mean, variance), channels, dt, delay, sequence, stamp, n_samples)
