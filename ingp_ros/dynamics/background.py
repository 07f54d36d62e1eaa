"""Learning in a thread, behind a bounded queue. Other threads only read `model`."""

import itertools
import threading
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ingp_ros.dynamics.learner import Change, Learner
from ingp_ros.dynamics.model import DynamicsModel
from ingp_ros.gp.online.model import OnlineInGP
from ingp_ros.gp.online.saving.storage import Contents
from ingp_ros.gp.online.warm_up import warm_up_learning, warm_up_predictor
from ingp_ros.sampling.channels import Channels
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sampling.pairing import Sample

QUEUE_SIZE = 256


@dataclass
class Counts:
    learned: int = 0
    dropped: int = 0
    outliers: int = 0
    changes: int = 0
    repairs: int = 0


class BackgroundLearner:
    def __init__(self, report_failure: Callable[[str], None]) -> None:
        self.model: DynamicsModel | None = None  # None until its functions are compiled.
        self.contents: Contents | None = None  # To save; kept only while there is a model_path.
        self.changes: deque[Change] = deque(maxlen=16)
        self.counts = Counts()
        self._report_failure = report_failure
        self._learner: Learner | None = None
        self._keeps_contents = False
        self._generation = 0  # Rises with each start, so that no outdated model is published.
        self._sequence = itertools.count(1)
        self._samples: deque[Sample] = deque(maxlen=QUEUE_SIZE)
        self._jobs: deque[Callable[[], None]] = deque([warm_up_predictor])
        self._when_idle = [warm_up_learning]
        self._wake = threading.Condition()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="learner", daemon=True)
        self._thread.start()

    @property
    def n_waiting(self) -> int:
        return len(self._samples)

    def start(
        self, settings: LearnerSettings, channels: Channels | None, gp: OnlineInGP | None = None
    ) -> None:
        """Go on from this model, or from none. Without channels, wait for the next start."""

        def job() -> None:
            self._keeps_contents = bool(settings.model_path)
            self._learner = None  # First, in case the next line fails.
            self._learner = Learner(settings, channels, gp) if channels else None

        with self._wake:
            self._generation += 1
            self.model = self.contents = None
            self._samples.clear()
            self.changes.clear()
            self._post(job)

    def configure(self, settings: LearnerSettings) -> None:
        def job() -> None:
            self._keeps_contents = bool(settings.model_path)
            if self._learner:
                self._learner.configure(settings)

        self._post(job)

    def submit(self, sample: Sample) -> None:
        """When the queue is full, its oldest sample is dropped."""
        with self._wake:
            self.counts.dropped += len(self._samples) == QUEUE_SIZE
            self._samples.append(sample)
            self._wake.notify()

    def stop(self, timeout: float) -> bool:
        """Finish the queue. False if the thread is still busy after `timeout`."""
        with self._wake:
            self._is_stopping = True
            self._wake.notify()
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _post(self, job: Callable[[], None]) -> None:
        with self._wake:
            self._jobs.append(job)
            self._wake.notify()

    def _next(self) -> tuple[int, Callable[[], Change | None] | None]:
        with self._wake:
            while not (self._jobs or self._samples or self._is_stopping or self._when_idle):
                self._wake.wait()
            if self._jobs:
                job = self._jobs.popleft()
                # Until the last job, the learner may still be an earlier generation's.
                return -1 if self._jobs else self._generation, job
            if self._samples:
                sample = self._samples.popleft()
                return self._generation, lambda: self._learn(sample)
            return -1, None if self._is_stopping else self._when_idle.pop()

    def _run(self) -> None:
        while True:
            generation, work = self._next()
            if work is None:
                return
            try:
                self._publish(generation, work())
            except Exception:  # A controller depends on this thread: it must outlive any fault.
                self._recover(generation, traceback.format_exc())

    def _learn(self, sample: Sample) -> Change | None:
        if self._learner is None:
            self.counts.dropped += 1
            return None
        repairs = self._learner.gp.n_repairs
        verdict, change = self._learner.learn(sample)
        self.counts.learned += 1
        self.counts.outliers += bool(verdict.outlier.any())
        self.counts.changes += change is not None
        if self._learner.gp.n_repairs > repairs:
            self.counts.repairs += 1
            self._report_failure("a numerical failure; the model was rebuilt from its samples")
        return change

    def _publish(self, generation: int, change: Change | None) -> None:
        if self._learner is None or generation != self._generation:
            return
        model = self._learner.model(next(self._sequence))
        has_contents = self._keeps_contents and model.n_samples
        contents = self._learner.gp.contents(compact=True) if has_contents else None
        with self._wake:
            if generation == self._generation:
                self.model, self.contents = model, contents
                if change:
                    self.changes.append(change)

    def _recover(self, generation: int, cause: str) -> None:
        self.counts.repairs += 1
        try:
            if self._learner:
                self._learner.gp.repair()
            self._publish(generation, None)
            self._report_failure(
                f"learning failed, and the model was rebuilt from its samples:\n{cause}"
            )
        except Exception as error:
            self.model = None  # Better to know nothing than to serve a frozen model.
            self._report_failure(f"learning failed, and so did a rebuild ({error}):\n{cause}")
