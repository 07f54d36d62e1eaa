"""Where to fly: to the goal, else along the waypoints, else nowhere. Always inside the volume."""

from typing import Any, NamedTuple

import numpy as np

from ingp_ros.compiled.jit import Array
from ingp_ros.control.options import ControlSettings
from ingp_ros.control.paths import reference

_CLEARANCE = 0.25  # m. The path stays this far from the walls, which leaves room for errors.
_ON_COURSE = 0.5  # m. This near the old path, a new one continues it.


class Goal(NamedTuple):
    position: Array
    frame: str = ""  # Empty means the state's.
    heading: float | None = None


def inner_box(settings: ControlSettings) -> Array:
    """(2, 3): the part of the volume that paths use."""
    low, high = settings.box
    clearance = np.minimum(_CLEARANCE, (high - low) / 4)
    return np.array([low + clearance, high - clearance])


class Route:
    def __init__(self, settings: ControlSettings) -> None:
        self._settings = settings
        self.goal: Goal | None = None
        self._frame: str | None = None
        self._path: reference.Reference | None = None
        self._place: Array | None = None  # While it holds one.
        self._began, self._pace = 0.0, 1.0
        self._box = inner_box(settings)
        self._is_outdated = False

    def fly_to(self, goal: Goal | None) -> None:
        """None returns to the waypoints. Raises ValueError for a goal that cannot be taken."""
        if goal and (reason := self._objection(goal)):
            raise ValueError(f"refused the goal {goal.position.tolist()}: {reason}")
        is_repeat = goal and self.goal and np.array_equal(goal.position, self.goal.position)
        self.goal, self._is_outdated = goal, self._is_outdated or not is_repeat

    def set_frame(self, frame: str) -> str:
        """Take the state's frame. Returns why the goal was dropped, if it was."""
        self._frame = frame
        return self._review_goal("refused")

    def configure(self, settings: ControlSettings) -> str:
        """Returns why the goal was dropped, if it was."""
        old, self._settings = self._settings, settings
        if settings.waypoints != old.waypoints:
            self.fly_to(None)
        self._is_outdated |= settings.cruise_speed != old.cruise_speed
        self._is_outdated |= settings.volume != old.volume
        return self._review_goal("dropped")

    def start_again(self) -> None:
        """After a pause in which the blimp drifted."""
        self._path = self._place = None

    def follow(self, time: float, pose: Array, stays: bool = False) -> None:
        """Lay a new path from here, if one is due. With `stays`, goals and waypoints wait."""
        settings, inner = self._settings, inner_box(self._settings)
        points = self.goal.position[None] if self.goal else settings.points
        holds = stays or not len(points)
        if self._path is not None and not self._is_outdated and holds == (self._place is not None):
            return
        start, velocity = pose[:3].copy(), np.zeros(3)
        if self._path is not None:
            on_path, moving, _ = reference.motion(self, np.array([time]))[0]
            if np.linalg.norm(on_path - pose[:3]) < _ON_COURSE:
                start, velocity = on_path, moving
        if holds:
            self._place = start if self._place is None else self._place
            points = self._place[None]
        else:
            self._place = None
        points = np.clip(points, *inner)
        setting_out = reference.Start(start, velocity / self._pace, float(pose[5]))
        self._path = reference.through(points, setting_out, settings.cruise_speed, settings.box)
        self._box = np.array([np.minimum(inner[0], start), np.maximum(inner[1], start)])
        self._began, self._is_outdated = time, False

    def set_pace(self, time: float, pace: float) -> None:
        """From now on, go along the path at this share of its speed."""
        if pace != self._pace:
            self._began, self._pace = time - self._along(time) / pace, pace

    def _along(self, times: Any) -> Any:
        return self._pace * (times - self._began)

    def positions(self, times: Array) -> Array:
        """(k,) -> (k, 3)"""
        assert self._path is not None
        return np.clip(self._path.positions(self._along(times)), *self._box)

    def turning_to(self, time: float) -> float | None:
        assert self._path is not None
        return self._path.turning_to(self._along(time))

    def _objection(self, goal: Goal) -> str:
        if goal.frame and self._frame and goal.frame.lstrip("/") != self._frame.lstrip("/"):
            return f"it is in frame {goal.frame}, and the state is in {self._frame}"
        if not self._settings.contains(goal.position):
            return f"it is outside the volume {self._settings.volume}"
        return ""

    def _review_goal(self, verb: str) -> str:
        if self.goal is None or not (reason := self._objection(self.goal)):
            return ""
        position = self.goal.position.tolist()
        self.fly_to(None)
        return f"{verb} the goal {position}: {reason}"
