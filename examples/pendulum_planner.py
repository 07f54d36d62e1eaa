"""A sampling planner swings up Gymnasium's pendulum, on a model that it learns from nothing.

pip install ".[examples]"
python examples/pendulum_planner.py [EPISODES]
"""

import sys

import gymnasium
import numpy as np

from ingp_ros import DynamicsLearner

PLANS, KNOTS, HOLD, ELITE, LIMIT = 60, 7, 3, 6, 2.0  # Each knot of a plan is held for some steps.
plant = gymnasium.make("Pendulum-v1")
dt, random = plant.unwrapped.dt, np.random.default_rng(0)
learner = DynamicsLearner(["angle", "rate"], ["torque"], dt, angles=["angle"], capacity=200)


def improved(plan: np.ndarray) -> np.ndarray:
    """The mean of the best few among random plans around this one."""
    spreads = LIMIT * random.uniform(0, 1.5, (PLANS, 1, 1))
    plans = plan + spreads * random.normal(size=(PLANS, KNOTS, 1)).repeat(HOLD, axis=1)
    plans = plans.clip(-LIMIT, LIMIT)
    paths = learner.model.rollout(learner.state, plans)  # The memory follows the two channels.
    costs = (1 - np.cos(paths[..., 0]) + 0.01 * paths[..., 1] ** 2).sum(axis=1)
    return plans[costs.argsort()[:ELITE]].mean(axis=0)


for episode in range(int(sys.argv[1]) if sys.argv[1:] else 5):
    (cosine, sine, rate), _ = plant.reset(seed=episode)
    plan, torque, tilts = np.zeros((KNOTS * HOLD, 1)), np.zeros(1), []
    for step in range(200):
        time = 100 * episode + step * dt  # The gap between episodes is a break.
        learner.observe(time, [np.arctan2(sine, cosine), rate], torque)
        if learner.model.n_samples < 60:  # Only commands that vary on their own show their effect.
            torque = random.uniform(-LIMIT, LIMIT, 1)
        else:
            plan = improved(np.vstack([plan[1:], plan[-1]]))
            torque = plan[0]
        learner.command(time, torque)
        (cosine, sine, rate), *_ = plant.step(torque)
        tilts.append(abs(np.arctan2(sine, cosine)))
    print(f"Episode {episode}: ends within {np.degrees(max(tilts[-20:])):.0f} degrees of upright")
