"""Ray is only ever started in a network namespace that has nothing but loopback."""

import json
import shutil
import sys

import pytest

from support import cli, run

pytestmark = pytest.mark.slow

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]
SWEEP = ["sweep", "ppo", "CartPole-v1", "--steps=2000", "--seeds=2", "--json"]


def test_a_sweep_on_ray_gives_the_same_runs():
    if not shutil.which("unshare") or run(*ISOLATED, "true", check=False).returncode != 0:
        pytest.skip("needs unshare, ip, and the right to make a network namespace")
    on_ray = run(
        *ISOLATED, "env", "-u", "RAY_ADDRESS", sys.executable, "-m", "rl_mind", *SWEEP, "--ray"
    )
    ours, local = (
        [r["weights_sha256"] for r in json.loads(d.stdout)] for d in (on_ray, cli(*SWEEP))
    )
    assert ours == local and None not in ours
