"""A machine that lacks something is told what."""

import subprocess
import sys

import pytest


def failure(program, folder):
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 1
    return result.stderr


def test_the_real_error_of_an_import_is_shown(tmp_path):
    (tmp_path / "numba.py").write_text("import os; os.as_coverage_6_lacks_it")
    last = failure("from ingp_ros import OnlineInGP", tmp_path).splitlines()[-1]
    assert "OnlineInGP" in last and "as_coverage_6_lacks_it" in last


@pytest.mark.parametrize("node", ["learner", "controller", "simulator"])
def test_an_older_ros_is_named(tmp_path, node):
    pytest.importorskip("rclpy")
    as_humble = "from rclpy.node import Node; del Node.add_pre_set_parameters_callback"
    (line,) = failure(
        f"{as_humble}; from ingp_ros.nodes.main import {node}; {node}()", tmp_path
    ).splitlines()
    assert "needs Jazzy or later" in line
