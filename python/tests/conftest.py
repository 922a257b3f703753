"""The tests use the simulator, unless INTERWARP_DEVICE names a GPU."""

import importlib
import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

ON_GPU = os.environ.setdefault("INTERWARP_DEVICE", "simulator") != "simulator"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25 if ON_GPU else 15,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


class Framework:
    """Makes one package's arrays from NumPy's, on the GPU if the tests use one, and reads them."""

    def __init__(self, name):
        self.name = name
        if name == "cupy" and not ON_GPU:
            pytest.skip("CuPy needs a GPU")
        self.module = pytest.importorskip(name)
        if name == "jax":
            self.module.config.update("jax_enable_x64", True)
            self.module = importlib.import_module("jax.numpy")

    def make(self, values):
        values = np.array(values)
        if self.name == "torch":
            return self.module.from_numpy(values).to("cuda" if ON_GPU else "cpu")
        return self.module.asarray(values)

    def read(self, array):
        sample = self.make([0])
        assert type(array) is type(sample)
        assert array.__dlpack_device__() == sample.__dlpack_device__()
        if self.name == "torch":
            return array.cpu().numpy()
        return array.get() if self.name == "cupy" else np.asarray(array)


@pytest.fixture(params=["numpy", "torch", "cupy", "jax"])
def framework(request):
    return Framework(request.param)


@pytest.fixture
def cuda_torch():
    if not ON_GPU:
        pytest.skip("it needs a GPU")
    return pytest.importorskip("torch")
