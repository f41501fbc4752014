import signal

import pytest
import torch
from hypothesis import HealthCheck, settings

from rl_mind.profiles import Profile

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def clean_process(tmp_path, monkeypatch):
    """Each test gets an empty working directory, one thread and the same random stream."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NOTEBOOK_PROFILE", raising=False)
    Profile.reset()
    torch.set_num_threads(1)
    torch.manual_seed(0)
