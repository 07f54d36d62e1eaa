"""The drift terms' time. It counts typical steps, so its unit is the same on every robot."""

from dataclasses import dataclass

from ingp_ros.gp.online.constants import BREAK


@dataclass
class Clock:
    now: float = 0.0
    last_time: float | None = None
    typical_step: float | None = None

    def tick(self, time: float | None) -> None:
        steps = 1.0
        if time is not None and self.last_time is not None:
            elapsed = time - self.last_time
            if elapsed < 0:
                steps = BREAK
            elif elapsed > 0:
                typical = self.typical_step or elapsed
                steps = min(elapsed / typical, BREAK)
                self.typical_step = 0.9 * typical + 0.1 * min(elapsed, 3 * typical)
        self.now += steps
        self.last_time = time

    def interrupt(self) -> None:
        self.now += BREAK
        self.last_time = None
