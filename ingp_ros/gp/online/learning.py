"""The method: what the online learner does with each sample."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingp_ros.compiled.jit import Array
from ingp_ros.gp.online import live, local_lengths, paper_method, regimes, scaling, step, tuning
from ingp_ros.gp.online.clock import Clock
from ingp_ros.gp.online.covariance import empty_row
from ingp_ros.gp.online.eviction import evict
from ingp_ros.gp.online.options import ModelOptions
from ingp_ros.gp.online.output import OutputGP
from ingp_ros.gp.online.samples import SampleSet

_FIRST_SCALING = 4  # Samples.
_LEAP = 10.0  # An output whose scale changes by more than this is tuned afresh.
_LARGEST_VALUE = 1e150  # Values stop here, so that a variance in raw units is finite.


class Verdict(NamedTuple):
    """What one sample was taken for. The arrays have one value per output."""

    outlier: NDArray[np.bool_]
    noise_std: Array  # The sample's own noise level.
    changed: NDArray[np.bool_]  # True once per change.
    residual: Array  # Its error over the ordinary predictive standard deviation.
    change_age: int  # If `changed`: samples since the change, this one included.


class Learning:
    def __init__(self, n_inputs: int, n_outputs: int, options: ModelOptions) -> None:
        self.options = options
        self.samples = SampleSet(n_inputs, n_outputs, options.capacity)
        self.row = empty_row(n_inputs, self.samples.slots)
        self.stack = live.empty_stack(self.samples, options.kernel)
        self.clock = Clock()
        self.outputs: list[OutputGP] = []  # Only those that have varied.
        self.n_updates = self.n_repairs = 0
        self.next_scaling = _FIRST_SCALING

    @property
    def moment(self) -> tuple[float, int]:
        """What predictions are for: the time of the next step, and a slot in its regime."""
        return self.clock.now + 1, self.samples.newest

    def update(self, values: list[float], time: float | None) -> Verdict:
        samples = self.samples
        if max(map(abs, values)) > _LARGEST_VALUE:
            values = np.clip(values, -_LARGEST_VALUE, _LARGEST_VALUE).tolist()
        self.clock.tick(time)
        self.n_updates += 1
        samples.add(values, self.clock.now)
        residual, noise_std, suspects = self._condition()

        changed, change_age = np.zeros(samples.n_outputs, bool), 0
        if math.isnan(sum(residual.tolist())):
            self._solve_again()
            residual = np.nan_to_num(residual)
        elif self._needs_scaling():
            self._rescale()
        elif suspects:
            which, change_age = regimes.respond(self.outputs, suspects)
            changed[which] = True
        for gp in self.outputs:
            if gp.is_plain:
                paper_method.remove_outliers(gp, self.options, self.n_updates)
            if tuning.is_due(gp):
                tuning.tune(gp)
                local_lengths.refit_if_due(gp)
        if samples.count > samples.capacity:
            evict(samples, self.stack, self.row, self.n_updates)
        outlier = (np.abs(residual) > self.options.outlier_threshold) > changed
        return Verdict(outlier, noise_std, changed, residual, change_age)

    def configure(self, options: ModelOptions) -> None:
        before, self.options = self.options, options
        if (options.kernel, options.method) == (before.kernel, before.method):
            return
        if options.kernel != before.kernel:
            self.stack = live.with_kernel(self.stack, self.samples, options.kernel)
        for gp in self.outputs:
            if options.kernel != before.kernel:
                gp.use_kernel(self.stack)
            if options.method != before.method:
                gp.use_method(options.method)
            else:
                gp.rebuild()
            tuning.tune(gp)

    def interrupt(self) -> None:
        self.clock.interrupt()
        for gp in self.outputs:
            # Runs mostly end at rest, whose calm says nothing of the next one.
            running, usual = gp.history.running, gp.history.recent[self.samples.held].mean()
            running[live.RECENT_NOISE] = max(running[live.RECENT_NOISE], usual)

    def repair(self) -> None:
        """Start every output again from the raw samples, which no failure can have touched."""
        self.n_repairs += 1
        self.outputs, self.stack = [], live.empty_stack(self.samples, self.options.kernel)
        while self.samples.count > self.samples.capacity:
            self.samples.release(0)
        if self.samples.count:
            self._adopt(scaling.estimate(self.samples.raw[:, self.samples.held].T))

    def new_output(self, output: int) -> OutputGP:
        return OutputGP(self.samples, self.stack, output, self.row, self.options.method)

    def _condition(self) -> tuple[Array, Array, list[OutputGP]]:
        """Add the sample to every output. Returns residuals, noise levels and suspect outputs."""
        samples, found = self.samples, np.zeros((3, self.samples.n_outputs))
        step.learn(
            self.stack,
            samples.arrays,
            self.row,
            samples.scaling,
            samples.raw,
            samples.count,
            samples.size,
            self.options.method != "paper",
            self.n_updates > step.KNOWN_AFTER,
            found,
        )
        is_suspect = found[2].tolist()
        for gp in self.outputs:
            gp.progress.count_sample()
        return found[0], found[1], [gp for gp in self.outputs if is_suspect[gp.output]]

    def _solve_again(self) -> None:
        """A has lost its accuracy. If a fresh solve fails too, so have the hyperparameters."""
        for gp in self.outputs:
            gp.rebuild()
        if all(math.isfinite(tuning.cost(gp)) for gp in self.outputs):
            self.n_repairs += 1
        else:
            self.repair()

    def _needs_scaling(self) -> bool:
        if self.n_updates >= self.next_scaling:
            return True
        return self.n_updates > _FIRST_SCALING and self.samples.has_outgrown_scaling()

    def _rescale(self) -> None:
        samples = self.samples
        estimate, interval = scaling.estimate(samples.raw[:, samples.held].T), samples.count // 4
        if scaling.differs(samples.scaling, estimate):
            self._adopt(estimate)
            interval = min(interval, 16)  # It may have been a burst of glitches.
        self.next_scaling = self.n_updates + max(2, interval)

    def _adopt(self, new: scaling.Scaling) -> None:
        old, first = self.samples.scaling, self.samples.n_inputs
        self.samples.rescale(new)
        existing, self.outputs = {gp.output: gp for gp in self.outputs}, []
        for output in np.flatnonzero(new.scale[first:]).tolist():
            gp = existing.get(output) or self.new_output(output)
            before, after = old.scale[first + output], new.scale[first + output]
            if output in existing and max(before, after) < _LEAP * min(before, after):
                gp.change_units(after / before)
            else:
                gp.start_afresh()
            tuning.tune(gp)
            self.outputs.append(gp)
