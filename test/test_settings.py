from pathlib import Path

import pytest

from ingp_ros.control.options import ControlSettings
from ingp_ros.sampling.options import LearnerSettings
from ingp_ros.sim.blimp import Conditions
from ingp_ros.sim.design import Design


@pytest.mark.parametrize("wind", [[1, 2, 0], (1.0, 2.0, 0.0), "[1.0, 2, 0]", "1, 2e0, 0"])
def test_any_spelling_of_a_number_is_that_number(wind):
    changed = Conditions().changed({"wind": wind, "ballast": "1e-3", "thrust_scale": 1})
    assert changed == Conditions(ballast=0.001, wind=(1.0, 2.0, 0.0))


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"wind": [1, 2]}, "list of 3"),
        ({"ballast": float("nan")}, "finite"),
        ({"ballast": True}, "finite"),
        ({"thrust_scale": 3}, "from 0 to 2"),
        ({"balast": 0}, "did you mean 'ballast'"),
    ],
)
def test_a_refusal_gives_its_reason(values, reason):
    with pytest.raises(ValueError, match=reason):
        Conditions().changed(values)


@pytest.mark.parametrize("settings", [LearnerSettings, ControlSettings, Conditions, Design])
def test_the_reference_has_every_setting_as_declared(settings):
    reference = (Path(__file__).parents[1] / "docs" / "reference.md").read_text()
    assert [row for row in settings.table_rows() if row not in reference] == []
