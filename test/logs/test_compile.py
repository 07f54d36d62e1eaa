import subprocess
import sys

from bags import rover, rover_messages, write_bag

PROGRAM = """
import gc, sys, numba
from ingp_ros.cli.main import main

def compiled_after(*arguments):
    sys.argv = ["ingp", *arguments]
    main()
    functions = [f for f in gc.get_objects() if type(f) is numba.core.registry.CPUDispatcher]
    return {(each.py_func.__qualname__, types) for each in functions for types in each.signatures}

before = compiled_after("compile")
after = compiled_after("replay", *sys.orig_argv[3:])
sys.exit(f"replay compiled {after - before}" if after > before or not before else 0)
"""


def test_after_ingp_compile_a_replay_compiles_nothing(tmp_path):
    rows = rover(70)
    rows[1000:, 6] -= 0.5  # A change.
    arguments = write_bag(tmp_path / "bag", rover_messages(rows)), "--report", tmp_path / "r.html"
    result = subprocess.run([sys.executable, "-c", PROGRAM, *arguments], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
