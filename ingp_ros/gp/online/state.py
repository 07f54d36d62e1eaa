"""Everything that the online learner knows. `learning` changes it, and `saving` stores it."""

from ingp_ros.gp.online import constants
from ingp_ros.gp.online.data.clock import Clock
from ingp_ros.gp.online.data.samples import TrainingSet
from ingp_ros.gp.online.exact import arrays
from ingp_ros.gp.online.exact.covariance import empty_row
from ingp_ros.gp.online.exact.hyperparameters import Prior
from ingp_ros.gp.online.exact.output import OutputGP
from ingp_ros.gp.online.methods import METHODS, Method
from ingp_ros.gp.online.options import ModelOptions, check_memory, check_shape


class ModelState:
    def __init__(
        self, n_inputs: int, n_outputs: int, options: ModelOptions, memory: tuple[int, ...]
    ) -> None:
        check_shape(n_inputs, n_outputs, options.capacity)
        check_memory(n_inputs, n_outputs, memory)
        self.options = options
        self.samples = TrainingSet(n_inputs, n_outputs, options.capacity, memory)
        self.row = empty_row(self.samples.width, self.samples.slots)
        self.stack = arrays.empty_stack(self.samples, options.kernel)
        self.clock = Clock()
        self.outputs: list[OutputGP] = []  # Only those that have varied.
        self.n_updates = self.n_repairs = 0
        self.next_scaling = constants.FIRST_SCALING

    @property
    def method(self) -> Method:
        return METHODS[self.options.method]

    @property
    def moment(self) -> tuple[float, int]:
        """What predictions are for: the time of the next step, and a slot in its regime."""
        return self.clock.now + 1, self.samples.newest

    def prior(self, output: int) -> Prior:
        return self.method.prior(self.samples.n_inputs, self.samples.memory, output)

    def new_output(self, output: int) -> OutputGP:
        return OutputGP(self.samples, self.stack, output, self.row, self.prior(output))
