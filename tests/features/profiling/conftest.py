from tests.features.apps.conftest import no_races, scene  # noqa: F401
