import pytest


def pytest_ignore_collect():
    try:
        import rclpy  # noqa: F401
    except ImportError:
        return True
    return None


@pytest.fixture(scope="session")
def compiled():
    """Fill numba's cache once, so that no node has to compile in the middle of a test."""
    from ingp_ros.cli.compile import for_nodes

    for_nodes()


@pytest.fixture
def graph(tmp_path, compiled):
    from ros import Graph

    graph = Graph(tmp_path)
    yield graph
    graph.close()
    for process in graph.processes:
        assert "Traceback" not in process.output
