from pathlib import Path

from PIL import Image

from sim_mcp.virtual import DeviceSpec
from tests.features.flows.running import TO_THE_END, launch, picture, write
from tests.fleet.machines import in_touch
from tests.support.waiting import eventually


async def test_a_flow_runs_on_another_mac_with_this_machines_files(machines, make_mac, tmp_path):
    mini = await machines.lender()
    laptop = await machines.add("laptop", make_mac([DeviceSpec("iPhone 17 Pro")]))
    await in_touch(laptop, mini)
    holder = await laptop.acquire(host="mini")
    Image.new("RGB", (4, 4)).save(photo := tmp_path / "photo.png")
    compare = "- assertScreenshot: {path: 'shots/${NAME}', thresholdPercentage: 99.9}"
    inner = write(tmp_path / "shared/look.yaml", compare, "env: {NAME: a/home}")
    commands = f"{launch('welcome')}\n- addMedia: [{photo}]\n- runFlow: shared/look.yaml"
    arguments = {"path": write(tmp_path / "flow.yaml", commands), **TO_THE_END}
    reply = await holder.ok("flow_run", app=str(laptop.mac.sample_app), **arguments)
    baseline = tmp_path / "shared/shots/a/home/iPhone 17-iOS 26.png"
    assert reply["new_baselines"] == [str(baseline)] and picture(baseline).size == (402, 874)
    [added] = mini.mac.calls("simctl", "addmedia")
    assert Path(added.args[-1]).is_relative_to(mini.daemon.temporary_folder)

    write(tmp_path / "flow.yaml", "- tapOn: Notifications\n- runFlow: shared/look.yaml")
    [failure] = (await holder.fails("flows_failed", "flow_run", **arguments))["failures"]
    assert (failure["file"], failure["line"], failure["baseline"]) == (inner, 4, str(baseline))
    for name in ("screenshot", "difference"):
        assert Path(failure[name]).is_relative_to(laptop.daemon.temporary_folder)
        assert picture(failure[name]).width

    # This machine's iPhone 17 Pro is free, but another Mac has the whole name.
    await holder.ok("lease_release")
    await eventually(lambda: laptop.member.peers["mini"].beat.stock)
    write(tmp_path / "flow.yaml", launch("welcome"))
    spread = {"session_id": "s", "app": str(laptop.mac.sample_app), "devices": ["iPhone 17"]}
    assert (await laptop.ok("flow_run", **spread, **arguments))["passed"] == 1
    assert not laptop.mac.calls("simctl", "boot")
    await eventually(lambda: not (mini.daemon.state.leases or laptop.daemon.state.placements))
