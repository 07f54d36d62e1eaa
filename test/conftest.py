from ingp_ros.threads import use_one_blas_thread

use_one_blas_thread()  # Spinning BLAS threads would starve the nodes under test.

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT / "test" / "support"), str(ROOT)]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


@pytest.fixture(scope="session")
def shared():
    """Other people's recordings, which are not part of this repository."""
    folder = Path(os.environ.get("INGP_SHARED", ROOT.parent / "shared"))
    if not (folder / "logs").is_dir():
        pytest.skip(f"needs the recordings in {folder}")
    return folder


@pytest.fixture
def random():
    return np.random.default_rng(0)
