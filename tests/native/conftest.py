import pytest

import opreg
from opreg.kernels.native.settings import DEFAULT_BUFFER_CACHE_MB


@pytest.fixture(autouse=True)
def usual_settings_afterwards():
    threads = opreg.get_num_threads()
    yield
    opreg.set_num_threads(threads)
    opreg.set_buffer_cache_limit(DEFAULT_BUFFER_CACHE_MB << 20)
