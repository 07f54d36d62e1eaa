from pathlib import Path

import pytest


def pytest_ignore_collect():
    try:
        import rclpy  # noqa: F401
    except ImportError:
        return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """In a parallel run, the node tests share one process, so that their domains never meet."""
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.xdist_group("nodes"))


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
