import pytest

import opreg


@pytest.fixture(autouse=True)
def _undo_registrations():
    with opreg.registry_scope():
        yield
