import pytest

import cudamat


@pytest.fixture(scope="session")
def cm(device):
    """The module, with new matrices going to each device in turn."""
    cudamat.cuda_set_device(device)
    return cudamat
