from tests.kinds.simulator.conftest import one_iphone  # noqa: F401
