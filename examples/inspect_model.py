"""Look inside a saved model. Each `# %%` begins a cell, for VS Code, Spyder or Jupytext.

pip install ".[examples]"
python examples/inspect_model.py [MODEL.npz]

Without a file, it first learns Gymnasium's mountain car. It writes `model.png`.
"""

# %% Get a file, such as the node's `model_path` or what `ingp replay --save` wrote.
import sys
import tempfile
from pathlib import Path

import gymnasium
import matplotlib.pyplot as plt
import numpy as np

from ingp_ros import DynamicsLearner, DynamicsModel

path = next((Path(given) for given in sys.argv[1:] if given.endswith(".npz")), None)
if path is None:
    plant, random = gymnasium.make("MountainCarContinuous-v0"), np.random.default_rng(0)
    learner = DynamicsLearner(["position", "velocity"], ["push"], dt=0.1)
    state, _ = plant.reset(seed=0)
    for step in range(300):
        push = random.uniform(-1, 1, 1)
        learner.observe(0.1 * step, state, push)
        state, *_ = plant.step(push)
    folder = tempfile.TemporaryDirectory()
    learner.save(path := Path(folder.name) / "car.npz")

# %% What is in it?
model = DynamicsModel.load(path)
channels = model.channels
print(f"{model.n_samples} samples of {model.dt} s")
print("It predicts", *channels.outputs, "from", *channels.inputs)

# %% What does each command do? Choose a state and a command that your robot has been near.
state, command = np.zeros(len(channels.measured)), np.zeros(len(channels.signals))
if "position" in channels.measured:
    state[channels.measured.index("position")] = -0.5  # The bottom of the car's valley.
gains = model.gains(state, command, seconds=1.0)
for name, means, stds in zip(channels.signals, gains.mean.T, gains.std.T, strict=True):
    for output, mean, std in zip(channels.outputs, means, stds, strict=True):
        print(f"A unit of {name} moves {output} by {mean:.3g} ± {std:.2g} in 1 s")
print("Commands whose effect is unknown:", ", ".join(gains.unknown) or "none")

# %% Plot the response to a step in each command, with its 95% band.
times = model.dt * np.arange(31)
shape = len(channels.outputs), len(channels.signals)
figure, axes = plt.subplots(*shape, sharex=True, squeeze=False, layout="constrained")
figure.set_size_inches(2 + 3 * shape[1], 1 + 1.6 * shape[0])
for column, name, step in zip(axes.T, channels.signals, 0.3 * np.eye(shape[1]), strict=True):
    plan = np.tile(command + step, (len(times), 1))
    plan[0] = command  # A measured state is taken to have been steady under the first command.
    states, std = model.rollout(state, plan[:-1], return_std=True)
    for plot, output in zip(column, channels.outputs, strict=True):
        mean, band = (each[:, channels.state.index(output)] for each in (states, 1.96 * std))
        plot.plot(times, mean)
        plot.fill_between(times, mean - band, mean + band, alpha=0.3)
        plot.set_ylabel(output, parse_math=False)
    column[0].set_title(f"{name} + 0.3", parse_math=False)
    column[-1].set_xlabel("s")
figure.savefig("model.png")
