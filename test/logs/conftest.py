import json
import sys

import pytest


def pytest_ignore_collect():
    try:
        import ingp_ros.logs.opening  # noqa: F401
    except ImportError:
        return True
    return None


@pytest.fixture
def ingp(monkeypatch, capsys):
    """Run `ingp replay`. Gives its JSON, or its text; a refusal raises SystemExit."""
    from ingp_ros.cli.main import main

    def replay(*arguments, as_json=True):
        monkeypatch.setattr(
            sys, "argv", ["ingp", "replay", *map(str, arguments), *["--json"] * as_json]
        )
        main()
        output = capsys.readouterr().out
        return json.loads(output) if as_json else output

    return replay
