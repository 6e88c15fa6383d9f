import subprocess
import sys

SCRIPT = """
import sys, fhat
print(fhat.lm("mpg ~ poly(weight, 2) + factor(origin)", fhat.datasets.load("Auto")))
slow = {"numba", "matplotlib", "sklearn", "scipy.stats", "torch", "dask"}
assert not slow & set(sys.modules), slow & set(sys.modules)
"""


def test_a_small_lm_loads_no_slow_module_and_compiles_nothing():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
