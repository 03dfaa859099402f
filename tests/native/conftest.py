import pytest

import opreg
from opreg.kernels.native import settings


@pytest.fixture(autouse=True)
def usual_settings_afterwards():
    threads = opreg.get_num_threads()
    yield
    opreg.set_num_threads(threads)
    opreg.set_buffer_cache_limit(settings.DEFAULT_BUFFER_CACHE_MB << 20)


@pytest.fixture(params=settings.instruction_sets())
def instruction_set(request):
    """Each that this machine has: none without the extension."""
    settings.set_instruction_set(request.param)
    yield request.param
    settings.set_instruction_set(None)
