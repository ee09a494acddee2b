import gc

import pytest

from tests.simulation.fleet import scenario as fleet
from tests.simulation.scenario import simulate


@pytest.mark.parametrize("seed", range(200), ids="seed{:03}".format)
def test_the_pool_is_safe_amid_faults_and_drains_after_them(seed):
    """Replay one with: python -m tests.simulation 42 42"""
    referee = simulate(seed)
    assert referee.fouls == []
    assert any(entry[1] == "grant" for entry in referee.history)


def test_a_seed_replays_exactly():
    # An earlier test's async generator would be finalised inside the first run, as one more task.
    gc.collect()
    assert simulate(7).history == simulate(7).history != simulate(8).history


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_a_fleet_grants_once_and_starves_nobody_on_a_bad_network(first):
    """Replay one with: python -m tests.simulation 42 42 --fleet"""
    referees = {seed: fleet.simulate(seed) for seed in range(first, first + 50)}
    assert {seed: each.fouls for seed, each in referees.items() if each.fouls} == {}
    assert any(host == "mini" for each in referees.values() for host, _ in each.grants.values())
    assert repr(fleet.simulate(first).history) == repr(referees[first].history)
