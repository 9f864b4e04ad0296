import pytest
from fake_machine import FakeMachine


@pytest.fixture
def machine(build_dir, tmp_path):
    """One sm_90 card under a CUDA 13 driver, with no library installed."""
    return FakeMachine(build_dir, tmp_path)
