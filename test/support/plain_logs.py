"""Small robots' logs as rows of time, two speeds v and w, and two commands a and b, at 20 Hz."""

import numpy as np

NAMES = "--state", "v,w", "--command", "a,b", "--dt", 0.25


def write_table(folder, rows, name="log.csv"):
    np.savetxt(folder / name, rows, delimiter=",", header="t,v,w,a,b", comments="")
    return folder / name


def cart(seconds, lag=0.0, command=None, acts_until=np.inf, rate=2.5, noise=0.003, seed=0):
    """Each speed follows its command, which takes a random step every 0.7 s unless it is given."""
    random, rows = np.random.default_rng(seed), []
    steps, (state, acting) = random.uniform(-1, 1, (2 * seconds, 2)), np.zeros((2, 2))
    for row in range(20 * seconds):
        sent = np.array(command(row / 20)) if command else steps[row // 14]
        rows.append([row / 20, *random.normal(state, noise), *sent])
        for _ in range(5):
            acting += (sent * (row / 20 < acts_until) - acting) * 0.01 / max(lag, 0.01)
            state += 0.01 * rate * (acting - state)
    return np.array(rows)


def boat(excitation):
    """Under an autopilot that holds its speed and course. Its propellers act one row late."""
    random, rows = np.random.default_rng(1), []
    state, waves, heading, sent = np.array([1.0, 0.0]), np.zeros(2), 0.0, np.full(2, 0.35)
    for row in range(2400):
        seen, acting = random.normal(state, 0.004), sent
        if row % 4 == 0:
            turn = -0.6 * heading - 0.5 * seen[1]
            sent = random.normal(0.35 + 0.4 * (1 - seen[0]) + np.array([-turn, turn]), excitation)
        rows.append([row / 20, *seen, *sent])
        waves, heading = random.normal(0.98 * waves, 0.01), heading + state[1] / 20
        state = state + (np.array([acting.sum(), acting[1] - acting[0]]) + waves - 0.7 * state) / 20
    return np.array(rows)
