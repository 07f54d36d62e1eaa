"""A CasADi MPC on RotorPy's quadrotor, with a learned residual. Halfway, 30% of mass is added.

pip install ".[examples]"
python examples/quadrotor_mpc.py [SECONDS]
"""

import sys
from collections.abc import Callable, Iterator

import casadi as ca
import numpy as np
from rotorpy.vehicles.hummingbird_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.spatial.transform import Rotation

from ingp_ros import DynamicsLearner

STATE = ["x", "y", "z", "roll", "pitch", "yaw", "vx", "vy", "vz", "wx", "wy", "wz"]
COMMAND = ["thrust", "roll_rate", "pitch_rate", "yaw_rate"]
DT, STAGES, RATE_GAIN, MASS, G = 0.05, 16, 10.0, quad_params["mass"], 9.81
HOVER, LOWEST, HIGHEST = np.array([[MASS * G, 0, 0, 0], [1, -4, -4, -2], [12, 4, 4, 2]])
TRACKED, WEIGHTS = [0, 1, 2, 5], np.array([15.0, 15.0, 15.0, 3.0])  # The position and the yaw.
EFFORT, JERK = np.array([0.0, 0.3, 0.3, 0.5]), np.array([1.0, 0.3, 0.3, 1.0])


def physics() -> ca.Function:
    """What the lab already has: a rigid body under a rate loop, with no drag and no motor lag."""
    x, u = ca.SX.sym("x", 12), ca.SX.sym("u", 4)
    v, w = x[6:9], x[9:]
    (sr, sp, sy), (cr, cp, cy) = (ca.vertsplit(f(x[3:6])) for f in (ca.sin, ca.cos))
    R = ca.blockcat([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    R @= ca.blockcat([[cp, sp * sr, sp * cr], [0, cr, -sr], [-sp, cp * sr, cp * cr]])
    turn = ca.blockcat([[1, sr * sp / cp, cr * sp / cp], [0, cr, -sr], [0, sr / cp, cr / cp]])
    push = ca.vertcat(0, 0, u[0] / MASS) - G * R[2, :].T - ca.cross(w, v)
    ode = ca.Function("ode", [x, u], [ca.vertcat(R @ v, turn @ w, push, RATE_GAIN * (u[1:] - w))])
    return ca.Function("physics", [x, u], [ca.simpleRK(ode, 1)(x, u, DT)]).expand()


class Mpc:
    """One Gauss-Newton step per cycle, on a QP in the commands alone."""

    def __init__(self) -> None:
        size = STAGES * len(COMMAND)
        self.qp = ca.conic("qp", "daqp", {"h": ca.Sparsity.dense(size, size)})
        self.jerk = np.kron(np.eye(STAGES) - np.eye(STAGES, k=-1), np.diag(JERK))
        self.hessian = self.jerk.T @ self.jerk + np.diag(np.tile(EFFORT**2, STAGES))
        self.bounds = {"lbx": np.tile(LOWEST, STAGES), "ubx": np.tile(HIGHEST, STAGES)}
        self.plan, self.states, self.sent = np.tile(HOVER, (STAGES, 1)), None, HOVER

    def solve(self, affine: Callable, state: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """`affine(states, commands)` gives each stage's A, B and c."""
        states = np.tile(state, (STAGES, 1)) if self.states is None else self.states
        states[0] = state
        A, B, c = affine(states, self.plan)
        paths = np.zeros((STAGES + 1, len(state), 1 + self.plan.size))  # Times (1, the plan).
        paths[0, :, 0] = state
        for k in range(STAGES):
            paths[k + 1, :, : 1 + 4 * k] = A[k] @ paths[k, :, : 1 + 4 * k]
            paths[k + 1, :, 0] += c[k]
            paths[k + 1, :, 1 + 4 * k : 5 + 4 * k] = B[k]
        errors = paths[1:, TRACKED]
        errors[:, :3, 0] -= goals
        errors = (WEIGHTS[:, None] * errors).reshape(-1, paths.shape[2])
        cost = errors.T @ errors
        gradient = cost[0, 1:] - self.jerk[:4].T @ (JERK * self.sent)
        plan = self.qp(h=cost[1:, 1:] + self.hessian, g=gradient, **self.bounds)["x"].full()
        self.states, plan = paths[1:] @ np.append(1, plan), plan.reshape(STAGES, -1)
        self.sent, self.plan = plan[0], np.vstack([plan[1:], plan[-1]])
        return self.sent


def fly(control: Callable, seconds: float, seed: int = 0, lag: float = 0.06) -> Iterator[float]:
    """Calls `control(time, state, goals)` along a random curve, and yields the errors in m."""
    random = np.random.default_rng(seed)
    rates, phases = random.uniform(0.8, 1.4, 3), random.uniform(0, 2 * np.pi, 3)
    quad = Multirotor(
        quad_params | {"tau_m": lag, "k_w": RATE_GAIN}, control_abstraction="cmd_ctbr"
    )
    truth = dict(quad.initial_state, rotor_speeds=np.full(4, np.sqrt(MASS * G / 4 / quad.k_eta)))
    for time in np.arange(0, seconds, DT):
        if time >= seconds / 2:
            quad.mass, quad.weight = 1.3 * MASS, np.array([0, 0, -1.3 * MASS * G])
        ahead = time + DT * np.arange(STAGES + 1)[:, None]
        goals = np.tanh((ahead / 3) ** 2) * [1.5, 1.5, 0.5] * np.sin(rates * ahead + phases)
        R = Rotation.from_quat(truth["q"])
        state = np.concatenate(
            [truth["x"], R.as_euler("xyz"), R.inv().apply(truth["v"]), truth["w"]]
        )
        noise = random.normal(0, np.repeat([0.001, 0.002, 0.005, 0.01], 3))
        command = control(time, state + noise, goals[1:])
        yield np.linalg.norm(truth["x"] - goals[0])
        for _ in range(4):
            truth = quad.step(truth, {"cmd_thrust": command[0], "cmd_w": command[1:]}, DT / 4)


def learning(mpc: Mpc, trusts_outliers: bool = True) -> Callable:
    """All that the lab adds."""
    learner = DynamicsLearner(STATE, COMMAND, DT, nominal=physics())

    def control(time: float, state: np.ndarray, goals: np.ndarray) -> np.ndarray:
        learner.observe(time, state, mpc.sent)
        model = learner.trusting_model if trusts_outliers else learner.model
        learner.command(time, mpc.solve(model.affine, learner.state, goals))
        return mpc.sent

    return control


if __name__ == "__main__":
    seconds = float(sys.argv[1]) if sys.argv[1:] else 40.0
    before, after = np.array_split(np.square(list(fly(learning(Mpc()), seconds))), 2)
    print(f"RMS error before the change: {1000 * np.sqrt(before.mean()):.0f} mm")
    print(f"RMS error after it: {1000 * np.sqrt(after.mean()):.0f} mm")
