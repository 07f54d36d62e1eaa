"""Evaluates a model message. It follows docs/model-message.md, and uses nothing of the package."""

import struct

import numpy as np
from scipy.spatial.transform import Rotation

BODY = ["x", "y", "z", "roll", "pitch", "yaw", "vx", "vy", "vz", "wx", "wy", "wz"]


def _differences(function, point):
    steps = np.array([function(point + h) - function(point - h) for h in 1e-6 * np.eye(len(point))])
    return ((steps.T + np.pi) % (2 * np.pi) - np.pi) / 2e-6


class Documented:
    def __init__(self, data):
        magic, version, _, _, self.dt, *counts = struct.unpack_from("<4sIQ2d10I", data)
        assert (magic, version) == (b"INGP", 2)
        self.kind, n, u, m, self.depth, self.cells, self.per_step, self.filters, _, n_text = counts
        lines = [line.split("\t") for line in data[72 : 72 + n_text].decode().split("\n")]
        self.measured, self.signals, self.inputs, self.outputs, self.angles = lines
        self.remembered = [k for k in self.inputs if k in self.signals and k not in self.angles]
        p, r = len(self.outputs), len(self.remembered)
        d = self.d = sum(1 + (name in self.angles) for name in self.inputs)
        e = self.e = d + self.depth * p + (self.cells + self.filters + 1) * r
        s, f = p if u else 1, m + -(-(1 + e) // 8) * 8
        numbers = iter(np.frombuffer(data, "<f8", offset=72 + -(-n_text // 8) * 8))

        def take(*shape):
            return np.fromiter(numbers, float, int(np.prod(shape))).reshape(shape)

        def triangles(size):
            full = np.zeros((p, size, size))
            full[:, np.tri(size, dtype=bool)] = take(p, size * (size + 1) // 2)
            return full

        self.delays, self.lags, self.mixing = take(r), take(r), take(d, e - d)
        self.centre, self.scale, self.precisions = take(e + p), take(e + p), take(p, d)
        self.units, self.readout = take(p, u, 1 + 2 * d), take(p, u, d)
        self.coordinates, self.lengths = take(s, d, n), take(s, d, n * (self.kind == 2))
        self.weights, self.linear = take(p, n), take(p, 1 + e)
        self.anchors = take(p, 1 + (self.kind == 2), d, m)
        self.whitening, self.explained = triangles(m), triangles(f)
        self.prior, self.noise = take(p, 2 + e), take(p, 2 + 2 * d)
        self.recent, self.widening, self.unconfirmed = take(3, p)
        self.correction, self.directions, self.variances = take(p, 2), take(r, 1 + e), take(p, r)
        self.far_widening = take(1)
        assert next(numbers, None) is None

    def _blocks(self, point):
        """Of a whole state and the signals, joined."""
        n, p, r = len(self.measured), len(self.outputs), len(self.remembered)
        sizes = np.cumsum([n, self.depth * p, self.cells * r, self.filters * r])
        measured, changes, means, slow, signals = np.split(point, sizes)
        named = dict(zip(self.measured + self.signals, [*measured, *signals], strict=True))
        held = np.array([named[name] for name in self.remembered])
        return named, changes.reshape(-1, p), held, means.reshape(-1, r), slow.reshape(-1, r)

    def _x(self, point):
        named, changes, held, means, slow = self._blocks(point)
        rows = np.vstack([held, means, slow])
        v = np.concatenate([changes, rows[:-1] - rows[1:], 0 * held], axis=None)
        features = [
            [np.sin(named[k]), np.cos(named[k])] if k in self.angles else [named[k]]
            for k in self.inputs
        ]
        return np.append(np.concatenate(features) + self.mixing @ v, v)

    def _unclipped(self, x):
        scale = self.scale[: self.e]
        return np.divide(x - self.centre[: self.e], scale, out=0 * x, where=scale > 0)

    def _kernel(self, o, z, points, others):
        """k, and its derivatives by z."""
        b, w, c = np.split(self.units[o], [1, 1 + self.d], axis=1)
        if self.kind == 3:
            h = np.tanh(b + (w * (z - c)).sum(1, keepdims=True))
            h_by_z = (1 - h**2) * w
        else:
            h = np.exp(-0.5 * (w * (z - c) ** 2).sum(1, keepdims=True))
            h_by_z = -h * w * (z - c)
        own, z, P = np.exp(self.readout[o].T @ h), z[:, None], self.precisions[o][:, None]
        a = z / own - points
        if self.kind == 2:
            a = (z - points) * np.sqrt(2 / (own**2 + others**2))
        q = (P * a**2).sum(0)
        k, rho = np.exp(-q / 2), np.sqrt(5 * q)
        if self.kind == 0:
            return k, -k * P * a
        if self.kind == 1:
            return (1 + rho + rho**2 / 3) * np.exp(-rho), -5 / 3 * (1 + rho) * np.exp(-rho) * P * a
        if self.kind == 2:
            k = k * np.sqrt(2 * own * others / (own**2 + others**2)).prod(0)
            t = own**2 / (own**2 + others**2)
            by_z, by_log = -k * P * a * np.sqrt(2 * t) / own, k * (t * P * a**2 + 0.5 - t)
        else:
            by_z, by_log = -k * P * a / own, k * P * a * z / own
        return k, by_z + (self.readout[o].T @ h_by_z).T @ by_log

    def change(self, point):
        """The mean, and J."""
        d, e, xi = self.d, self.e, self._unclipped(self._x(point))
        is_free, xi = (np.abs(xi) < 8) & (self.scale[:e] > 0), xi.clip(-8, 8)
        mean, J = self.linear @ np.append(1, xi), self.linear[:, 1:].copy()
        for o, weights in enumerate(self.weights):
            own = o % len(self.coordinates)
            k, by_z = self._kernel(o, xi[:d], self.coordinates[own], self.lengths[own])
            mean[o] += k @ weights
            J[o, :d] += by_z @ weights
        J = np.divide(self.scale[e:, None] * J, self.scale[:e], out=0 * J, where=is_free)
        return self.centre[e:] + self.scale[e:] * mean, J

    def _advance(self, point, change):
        named, changes, held, means, slow = self._blocks(point)
        learned = {k: named[k] + each for k, each in zip(self.outputs, change, strict=True)}
        after = named | learned
        if self.measured == BODY:
            (position, angles, v0, w0), (_, _, v1, w1) = (
                np.reshape([each[k] for k in BODY], (4, 3)) for each in (named, after)
            )
            R = Rotation.from_euler("xyz", angles)
            half = Rotation.from_rotvec(self.dt * (3 * w0 + w1) / 8)
            turn = Rotation.from_rotvec(self.dt * (w0 + w1) / 2)
            position += R.apply(self.dt * (v0 + 2 * half.apply(v0 + v1) + turn.apply(v1)) / 6)
            pose = [*position, *(R * turn).as_euler("xyz")]
            after |= dict(zip(BODY, pose, strict=False)) | learned
        tau = np.geomspace(1.5, np.clip(1.5 * self.per_step / self.dt, 6, 64), self.filters)
        for _ in range(self.per_step):
            means, dropped = np.split(np.vstack([held, means]), [self.cells])
            slow = slow + (1 - np.exp(-1 / tau))[:, None] * (dropped - slow)
        blocks = [after[k] for k in self.measured], np.vstack([change, changes])[:-1], means, slow
        return np.concatenate(blocks, axis=None)

    def next_state(self, point):
        return self._advance(point, self.change(point)[0])

    def a_and_b(self, point):
        change, J = self.change(point)
        D = _differences(lambda each: self._advance(each, change), point)
        G = _differences(lambda each: self._advance(point, each), change)
        return D + G @ J @ _differences(self._x, point)

    def std(self, point):
        d, e, x = self.d, self.e, self._x(point)
        xi, offset = self._unclipped(x), (x - self.centre[:e])[:d]
        is_new = (self.scale[:d] == 0) & (np.abs(offset) > 2**-23 * np.abs(x[:d]) + 1e-12)
        xi[:d] += 800 * np.sign(offset) * is_new
        novelty, phi = np.clip(np.abs(xi[:d]).max() / 8, 1, 100), np.append(1, xi.clip(-8, 8))
        own = [self._own_std(o, phi, novelty) for o in range(len(self.outputs))]
        away = self.directions @ np.append(1, x)
        return np.sqrt(np.square(own) + self.variances @ (away**4 / (away**2 + 16)))

    def _own_std(self, o, phi, novelty):
        if self.scale[self.e + o] == 0:
            is_known = self.widening[o] > 0 and novelty == 1
            return 1e-9 * max(1, abs(self.centre[self.e + o])) if is_known else 1000
        z, noise, (ceiling, power) = phi[1 : 1 + self.d], self.noise[o], self.correction[o]
        k, _ = self._kernel(o, z, self.anchors[o, 0], self.anchors[o, -1])
        psi = np.append(self.whitening[o] @ k, phi)
        psi = np.pad(psi, (0, len(self.explained[o]) - len(psi)))
        total, g = self.prior[o] @ np.append(phi**2, 1), z / np.sqrt(1 + z**2 / 4)
        exponent = noise[0] + noise[1] * np.log(self.recent[o] / 0.05 + 1e-6)
        exponent += noise[2::2] @ g + noise[3::2] @ (g**2 / 2 - 0.3)
        latent = max(total - psi @ self.explained[o] @ psi, 0)
        variance = latent * min(latent / ceiling, 1) ** power + self.unconfirmed[o]
        variance += np.exp(np.clip(exponent, -30, 5)) + 1e-4 * total + 2e-4
        return self.scale[self.e + o] * novelty * np.sqrt(variance * self.widening[o])
