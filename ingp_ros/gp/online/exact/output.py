"""The GP of one output: its state, and the rare changes that need a fresh solve."""

from dataclasses import dataclass

import numpy as np

from ingp_ros.compiled import stacks
from ingp_ros.compiled.jit import Array, Indices
from ingp_ros.gp import kernels
from ingp_ros.gp.batch import gram
from ingp_ros.gp.online import constants
from ingp_ros.gp.online.data.samples import TrainingSet
from ingp_ros.gp.online.data.scaling import sustained
from ingp_ros.gp.online.exact import hyperparameters, posterior
from ingp_ros.gp.online.exact.arrays import OutputArrays
from ingp_ros.gp.online.exact.covariance import FAST, REGIME, SLOW, STATIC, Row


@dataclass
class Progress:
    former_gain: float = 1.0  # Of the regime before the current one.
    former_changes: float = 0.0  # The summed size of all changes but the latest.
    wanted_share: float = 0.0  # That of `start_regime`, while `widen_regimes` is owed.
    regime_age: int = 0  # In samples, like the rest.
    tuned_age: int = 0
    tuning_interval: int = 1
    lengths_age: int = 0  # Since the local length scales were fitted.

    def count_sample(self) -> None:
        self.regime_age += 1
        self.tuned_age += 1
        self.lengths_age += 1


class OutputGP:
    """Its arrays are views of one layer of the stack."""

    def __init__(
        self,
        samples: TrainingSet,
        stack: OutputArrays,
        output: int,
        row: Row,
        prior: hyperparameters.Prior,
    ) -> None:
        self.samples, self.output, self.row, self.prior = samples, output, row, prior
        self.hyperparameters = prior.mean.copy()
        self.named = hyperparameters.split(self.hyperparameters, prior.places)
        self.progress = Progress(regime_age=samples.count)
        self.n_rebuilds = 0
        own = stacks.layer(stack, output)
        self.posterior, self.covariance, self.history = own.posterior, own.covariance, own.history
        self.running, self.hedge, self.relevance = own.running, own.hedge, own.relevance
        # An output that stopped varying may have used this layer before.
        covariance, history = self.covariance, self.history
        covariance.regime[:] = covariance.current[:] = covariance.expansion.readout[:] = 0.0
        history.surprise[:] = history.expected[:] = self.posterior.floor[:] = 0.0
        covariance.gain[:] = self.relevance[:] = 1.0
        history.recent[:] = constants.TYPICAL_NOISE

    @property
    def static_kernel(self) -> gram.Kernel:
        """The nonlinear part of the static term, as the batch models take it."""
        own, amplitude = self.covariance.expansion, self.covariance.amplitudes[STATIC, -1]
        return gram.Kernel(own.kind, amplitude, own.precisions, own.units, own.readout)

    @property
    def latest_change(self) -> float:
        """Its variance, or zero before the first."""
        size = np.exp(self.named.change[1] + self.named.amplitudes[REGIME]).sum()
        return float(size * self.covariance.current[self.samples.newest])

    def use_kernel(self, stack: OutputArrays) -> None:
        self.covariance = stacks.layer(stack.covariance, self.output)
        self.progress.lengths_age = 0

    def use_prior(self, prior: hyperparameters.Prior) -> None:
        """The samples and their regimes stay; hyperparameters and noise levels start again."""
        self.prior = prior
        self.covariance.gain[:], self.progress.former_gain, self.named.change[0] = 1.0, 1.0, 0.0
        self.start_afresh()

    def start_afresh(self) -> None:
        """Go back to the prior's hyperparameters and noise levels, and keep the regimes."""
        change = self.named.change.copy()
        self.hyperparameters[:], self.named.change[:] = self.prior.mean, change
        self.posterior.extra[:], self.hedge[:] = 0.0, 0.0
        self.history.recent[:] = constants.TYPICAL_NOISE
        for statistic in self.running:
            statistic[0] = 0.0
        self.running.recent_noise[0], self.running.widening[0] = constants.TYPICAL_NOISE, 1.0
        self.rebuild()

    def discount_rest(self) -> None:
        """The scale has grown, so the robot has begun to move. It takes effect at a rebuild."""
        held = self.samples.held
        columns = np.column_stack(
            [self.samples.points(held), self.samples.targets(self.output)[held]]
        )
        sizes = sustained(np.abs(columns - np.median(columns, axis=0)))
        # A burst of glitches grows the scale too, but leaves the inputs as lively as they were.
        is_quiet = (
            np.maximum(sizes[:, -1], 3 * np.quantile(sizes[:, :-1], 0.25, axis=1)) < constants.QUIET
        )
        self.posterior.floor[held] = constants.QUIET_NOISE * is_quiet * (is_quiet.mean() > 0.5)

    def apply_hyperparameters(self) -> None:
        covariance, named, samples = self.covariance, self.named, self.samples
        covariance.amplitudes[:] = np.exp(named.amplitudes)
        covariance.memory[:] = np.exp(named.memory)
        covariance.expansion.precisions[:] = np.exp(named.precisions)
        covariance.rates[[SLOW, FAST]] = np.exp(named.rates)
        covariance.noise[:] = named.noise
        current = covariance.current > 0
        covariance.gain[current] = self.progress.former_gain * np.exp(named.change[0])
        covariance.regime[current] = self.progress.former_changes + np.exp(named.change[1])
        probe = kernels.Probe(*self.row.probe)
        kernels.place(covariance.expansion, samples.design.basis[1:], 0, samples.size, probe)

    def rebuild(self) -> None:
        """Solve afresh, with the present hyperparameters and scaling."""
        samples, exact = self.samples, self.posterior
        self.apply_hyperparameters()
        exact.targets[:] = samples.targets(self.output)
        design, recent = samples.design, self.history.recent
        posterior.rebuild(exact, self.covariance, design, recent, samples.size, self.row)
        self.n_rebuilds += 1

    def undo_regimes(self, position: int) -> None:
        """Those that began from this position in the order on. It takes effect at a rebuild."""
        covariance, held = self.covariance, self.samples.held
        before = held[max(0, position - 1)]
        for marks in covariance.regime, covariance.gain, covariance.current:
            marks[held[position:]] = marks[before]

    def start_regime(self, slots: Indices, share: float, size: float, growth: float) -> None:
        """Move the newest samples to a regime of their own, and trust them again.

        The change is expected to have variance `size`. Half is an offset; the slopes and the
        nonlinear part have `share` each. `growth` is a first guess at its factor on the gain.
        """
        covariance, progress, amplitudes = self.covariance, self.progress, self.named.amplitudes
        held = self.samples.held
        # Count changes and gains from the oldest sample held, so that neither grows for ever.
        seen, gain = covariance.regime[held[0]], covariance.gain[held[0]]
        amplitudes[STATIC] = np.log(np.exp(amplitudes[STATIC]) + seen * np.exp(amplitudes[REGIME]))
        amplitudes += 2 * np.log(gain)
        self.named.memory[:] += 2 * np.log(gain)
        covariance.regime[held] -= seen
        covariance.gain[held] /= gain

        before = held[-1 - len(slots)]
        progress.former_gain = float(covariance.gain[before])
        progress.former_changes = float(covariance.regime[before])
        progress.regime_age, progress.tuned_age = len(slots), 0
        progress.tuning_interval = constants.FIRST_WAIT if self.samples.is_full else 0
        covariance.current[:] = 0.0
        covariance.current[slots] = 1.0
        learned = np.exp(amplitudes[REGIME])
        wanted = learned.sum() * self._mix(share)
        if not progress.former_changes:
            amplitudes[REGIME] = np.log(wanted)
        elif (wanted > constants.MIX_TOLERANCE * learned).any():
            progress.wanted_share = share
        self.named.change[:] = np.log([growth, size / learned.sum()])

        self.history.surprise[slots] = 0.0
        recent = self.history.recent
        recent[slots] = self.running.recent_noise[0] = recent[slots[0]]
        self.apply_hyperparameters()
        design, used = self.samples.design, self.samples.size
        posterior.readmit(self.posterior, covariance, design, recent, slots, used, self.row)
        posterior.revise_noise(self.posterior, used, len(slots))  # A glitch among them stays one.
        self.n_rebuilds += 1

    def _mix(self, share: float) -> Array:
        n_inputs = self.samples.n_inputs
        return np.array([0.5, *[share / n_inputs] * n_inputs, share])

    def widen_regimes(self) -> None:
        """Make room for the latest kind of change. All regimes share their amplitudes, so this
        takes a fresh solve."""
        learned = np.exp(self.named.amplitudes[REGIME])
        wanted = learned.sum() * self._mix(self.progress.wanted_share)
        self.named.amplitudes[REGIME] = np.log(np.maximum(learned, wanted))
        self.progress.wanted_share = 0.0
        self.rebuild()

    def change_units(self, growth: float) -> None:
        """Carry the noise over to an output scale that has grown by this factor.

        The signal's hyperparameters stay as they are in scaled units: what was learned in gentle
        motion says little about the size of effects in strong motion.
        """
        named, shrink = self.named, growth**-2
        named.noise[0] += (1 - named.noise[1]) * np.log(shrink)
        self.history.recent[:] *= shrink
        self.running.recent_noise[0] *= shrink
        self.posterior.extra[:] *= shrink
        self.rebuild()
