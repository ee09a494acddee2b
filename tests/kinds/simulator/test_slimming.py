import pytest

from sim_mcp.virtual import DeviceSpec

TYPING = {"com.apple.assistantd", "com.apple.corespeechd"}


async def test_the_persons_simulators_are_not_slimmed_by_default(rig):
    holder = await rig.acquire()
    assert holder.grant["slim"] is False
    assert not rig.mac.disabled_services(holder.udid)


@pytest.mark.parametrize("simslim", ["current", "0.5.0"])
async def test_slimming_keeps_typing_and_says_what_is_off(serve, make_mac, simslim):
    rig = await serve(make_mac(simslim=simslim))
    holder = await rig.with_sample_app(slim=True, slim_except="Web")
    assert "push" in holder.grant["features_off"]
    assert "universal-links" not in holder.grant["features_off"]
    assert TYPING.isdisjoint(rig.mac.disabled_services(holder.udid))
    assert bool(rig.mac.calls("simslim", "on", "--no-reboot")) == (simslim == "current")
    await holder.ok("ui_tap", id="email")
    await holder.ok("ui_type", text="typed")
    assert "typed" in (await holder.ok("ui_describe")).text


async def test_a_running_simulator_is_never_rebooted_unasked(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17", booted=True)], simslim="0.5.0")
    rig = await serve(mac)
    holder = await rig.acquire(udid=mac.udids[0], slim=True)
    assert "needs a reboot" in holder.grant["warnings"][0]
    await holder.fails("needs_reboot", "sim_slim", udid=holder.udid, mode="on")
    await rig.fails("held", "sim_slim", udid=holder.udid, mode="on")
    assert not mac.calls("simslim", "on")
    assert (await holder.ok("sim_slim", udid=holder.udid, mode="on", noReboot=False))["slim"]
    await holder.ok("lease_heartbeat")


async def test_the_operator_can_slim_all_and_a_caller_can_opt_out(serve):
    rig = await serve(SIM_MCP_SLIM="all")
    assert (await rig.acquire()).grant["slim"]
    assert not (await rig.acquire(slim=False)).grant["slim"]


async def test_an_earlier_profile_is_left_alone_and_can_be_undone(rig):
    udid = rig.mac.udids[0]
    await rig.ok("sim_slim", udid=udid, mode="on", **{"except": "store"})
    holder = await rig.acquire(udid=udid, slim=True)
    assert "push" not in holder.grant["features_off"]
    await holder.fails("needs_reboot", "sim_slim", udid=udid, mode="off")
    assert not (await holder.ok("sim_slim", udid=udid, mode="off", noReboot=False))["slim"]


async def test_a_failure_to_slim_is_a_warning(rig):
    holder = await rig.acquire(slim=True, slim_except="nonsense")
    assert 'unknown category "nonsense"' in holder.grant["warnings"][0]


async def test_without_simslim_only_slimming_is_lost(serve, make_mac):
    rig = await serve(make_mac(), SIMSLIM_BIN="/nowhere/simslim")
    assert "warnings" not in (await rig.acquire()).grant
    assert (
        "brew install mobai-app/tap/simslim" in (await rig.acquire(slim=True)).grant["warnings"][0]
    )
