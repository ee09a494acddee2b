import pytest

from tests.screen import stages
from tests.screen.drivers import every_stage


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*abilities): only for drivers that have these")
    config.addinivalue_line("markers", "only(*drivers): only for the drivers with these names")


def pytest_generate_tests(metafunc):
    if "stage" in metafunc.fixturenames:
        needed = {a for mark in metafunc.definition.iter_markers("needs") for a in mark.args}
        able = [name for name, (_, abilities) in every_stage().items() if needed <= abilities]
        only = metafunc.definition.get_closest_marker("only")
        metafunc.parametrize("driver", only.args if only else able)


@pytest.fixture
async def stage(request, serve, driver):
    """The sample app behind each driver in turn."""
    set_up, abilities = every_stage()[driver]
    stage = await set_up(request, serve)
    stage.abilities = abilities
    return stage


@pytest.fixture
async def sim(request, serve):
    """The sample app on a simulator with idb, for what is particular to it or the same for all."""
    return await stages.simulator(request, serve)


@pytest.fixture
async def axe(request, serve):
    return await stages.simulator(request, serve, "axe")


@pytest.fixture(params=["idb", "axe"])
def simulator_driver(request):
    return request.param


@pytest.fixture
async def either(request, serve, simulator_driver):
    """The sample app on a simulator, with each of its drivers in turn."""
    return await stages.simulator(request, serve, simulator_driver)
