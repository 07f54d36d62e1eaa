import pytest

from ingp_ros.gp.online.warm_up import warm_up_learning, warm_up_predictor


def pytest_ignore_collect():
    try:
        import rclpy  # noqa: F401
    except ImportError:
        return True
    return None


@pytest.fixture(scope="session")
def compiled():
    """Fill numba's cache once, so that no node has to compile in the middle of a test."""
    from ingp_ros.dynamics.model import warm_up
    from ingp_ros.sim.blimp import Blimp

    warm_up_predictor()
    warm_up_learning()
    warm_up()
    Blimp().step([0, 0, 0], 0.1)


@pytest.fixture
def graph(tmp_path, compiled):
    from ros import Graph

    graph = Graph(tmp_path)
    yield graph
    graph.close()
    for process in graph.processes:
        assert "Traceback" not in process.output
