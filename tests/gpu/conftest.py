"""These tests compare a GPU with the CPU. With `--device cpu`, they check their own logic."""

import pytest
import torch
from tasks.conftest import data  # noqa: F401 (a fixture)


@pytest.fixture(autouse=True, scope="session")
def device(request):
    chosen = request.config.getoption("--device")
    if chosen == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    return chosen
