"""A `Trainer` in a thread, behind a bounded queue. No call waits for it, but `stop`."""

import threading
import traceback
from collections import deque
from collections.abc import Callable
from functools import partial

from ingp_ros.dynamics.memory.layout import Memory
from ingp_ros.dynamics.model import DynamicsModel, warm_up
from ingp_ros.dynamics.review import Change
from ingp_ros.dynamics.training.trainer import Trainer
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.saving.storage import Contents
from ingp_ros.gp.online.warm_up import warm_up_learning, warm_up_predictor
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Sample

QUEUE_SIZE = 256


class BackgroundTrainer:
    def __init__(self, report_failure: Callable[[str], None]) -> None:
        self._trainer = Trainer()  # Only the thread calls it.
        self.model: DynamicsModel | None = None  # None until its functions are compiled.
        self.changes: deque[Change] = deque(maxlen=16)
        self.counts = self._trainer.counts
        self._contents: Contents | None = None
        self._report_failure = report_failure
        self._generation = 0  # Rises with each start, so that no outdated model is published.
        self._samples: deque[Sample] = deque(maxlen=QUEUE_SIZE)
        self._jobs: deque[Callable[[], None]] = deque([warm_up_predictor])
        self._when_idle = [self._warm_up_rest]
        self._wake = threading.Condition()
        self._is_stopping = False
        self.is_compiled = False  # Until then, only a model's `assess` is sure not to wait.
        self._thread = threading.Thread(target=self._run, name="learner", daemon=True)
        self._thread.start()

    @property
    def n_waiting(self) -> int:
        return len(self._samples)

    def start(
        self, settings: LearnerSettings, memory: Memory | None, gp: OnlineInGP | None = None
    ) -> None:
        with self._wake:
            self._generation += 1
            self.model = self._contents = None
            self._samples.clear()
            self.changes.clear()
            self._post(partial(self._trainer.start, settings, memory, gp))

    def configure(self, settings: LearnerSettings, memory: Memory | None) -> None:
        self._post(partial(self._trainer.configure, settings, memory))

    def submit(self, sample: Sample) -> None:
        """When the queue is full, its oldest sample is dropped."""
        with self._wake:
            self.counts.dropped += len(self._samples) == QUEUE_SIZE
            self._samples.append(sample)
            self._wake.notify()

    def interrupt(self) -> None:
        self._post(self._trainer.interrupt)

    def contents(self) -> Contents | None:
        """As of the newest model. They are kept only while there is a `model_path`."""
        return self._contents

    def stop(self, timeout: float) -> bool:
        """Finish the queue. False if the thread is still busy after `timeout`."""
        with self._wake:
            self._is_stopping = True
            self._wake.notify()
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _warm_up_rest(self) -> None:
        warm_up_learning()
        warm_up()
        self.is_compiled = True

    def _post(self, job: Callable[[], None]) -> None:
        with self._wake:
            self._jobs.append(job)
            self._wake.notify()

    def _next(self) -> tuple[int, Callable[[], None] | None]:
        with self._wake:
            while not (self._jobs or self._samples or self._is_stopping or self._when_idle):
                self._wake.wait()
            if self._jobs:
                job = self._jobs.popleft()
                # Until the last job, the model may still be an earlier generation's.
                return -1 if self._jobs else self._generation, job
            if self._samples:
                return self._generation, partial(self._learn, self._samples.popleft())
            return -1, None if self._is_stopping else self._when_idle.pop()

    def _run(self) -> None:
        while True:
            generation, work = self._next()
            if work is None:
                return
            try:
                work()
                self._publish(generation)
            except Exception:  # A controller depends on this thread: it must outlive any fault.
                self._recover(generation, traceback.format_exc())

    def _learn(self, sample: Sample) -> None:
        repairs = self.counts.repairs
        self._trainer.submit(sample)
        if self.counts.repairs > repairs:
            self._report_failure("a numerical failure; the model was rebuilt from its samples")

    def _publish(self, generation: int) -> None:
        if generation != self._generation:
            return
        trainer = self._trainer
        contents = trainer.contents() if trainer.settings.model_path else None
        with self._wake:
            if generation == self._generation:
                self.model, self._contents = trainer.model, contents
                self.changes += trainer.changes
                trainer.changes.clear()

    def _recover(self, generation: int, cause: str) -> None:
        try:
            self._trainer.repair()
            self._publish(generation)
            self._report_failure(
                f"learning failed, and the model was rebuilt from its samples:\n{cause}"
            )
        except Exception as error:
            self.model = None  # Better to know nothing than to serve a frozen model.
            self._report_failure(f"learning failed, and so did a rebuild ({error}):\n{cause}")
