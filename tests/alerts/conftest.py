from contextlib import closing

import pytest

from tests.alerts.steps import Hook, Plant


@pytest.fixture
def plant(client):
    plant = Plant(client)
    yield plant
    client.delete(f"/v1/models/{plant.name}")


@pytest.fixture
def hook():
    with closing(Hook()) as hook:
        yield hook
