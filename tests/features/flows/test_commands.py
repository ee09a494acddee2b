from pathlib import Path

import pytest
from PIL import Image

from sim_mcp.features.flows.model import steps
from sim_mcp.features.flows.running import interpreter
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from sim_mcp.virtual.apps.feed import BUNDLE_ID as FEED
from sim_mcp.virtual.origin import Origin
from tests.features.flows.running import SHORT_WAITS, Runner, launch, on_an_iphone, picture, write
from tests.kinds.mac.desktop import open_desktop
from tests.kinds.phone.support import lease_phone
from tests.support.one_iphone import device, mac  # noqa: F401
from tests.support.shared import require_program

LOG_IN = """
    - tapOn: {id: email}
    - inputText: ann@example.comXY
    - eraseText: 2
    - tapOn: {id: password}
    - inputText: wrong
    - eraseText
    - inputText: ${PASSWORD}
    - pressKey: Enter
    - assertVisible: ann@example\\.com
"""


@pytest.fixture
async def flows(serve, mac, tmp_path):  # noqa: F811
    return await on_an_iphone(await serve(mac, **SHORT_WAITS), tmp_path)


@pytest.fixture
def app(mac):  # noqa: F811
    return lambda: mac.app_state(mac.udids[0])


def test_every_step_that_loads_has_a_command():
    kinds = set(steps.Step.__subclasses__()) - {steps.RunFlow, steps.Retry, steps.Repeat}
    assert kinds == set(interpreter.COMMANDS)


async def test_a_flow_types_taps_scrolls_and_copies(flows, app):
    reply = await flows.passes(
        f"""
    - launchApp
    - tapOn: {{id: email}}
    - hideKeyboard
    - tapOn: Forgot password?
    - tapOn: ok
    - assertNotVisible: Reset link sent
    {LOG_IN}
    - copyTextFrom: {{id: account}}
    - tapOn: {{text: Notifications, checked: false}}
    - assertVisible: {{id: notifications, checked: true}}
    - tapOn: Show list
    - scroll
    - scrollUntilVisible: {{element: Row 30, centerElement: true}}
    - tapOn: Row 30
    - assertVisible: This is row 30
    - openLink: sample://controls
    - tapOn: {{id: notes}}
    - pasteText
    - inputRandomNumber: {{length: 3}}
    - hideKeyboard
    - tapOn: {{text: Save, repeat: 3}}
    - doubleTapOn: Double tap me
    - longPressOn: Hold me
    - swipe: {{from: {{id: card}}, direction: UP}}
    - tapOn: {{id: save, point: "10%,50%"}}
    """,
        env={"PASSWORD": "hunter2"},
    )
    assert set(reply) == {"ok", "passed", "sec", "report"}
    assert app()["counts"] == {"save": 4, "double-tap": 1, "long-press": 1, "card": 1}
    fields = app()["fields"]
    assert (fields["password"], fields["notes"][:-3]) == ("hunter2", "ann@example.com")
    assert fields["notes"][-3:].isdigit()
    assert "hunter2" not in str(await flows.holder.ok("lease_actions"))


@pytest.mark.parametrize("driver", ["idb", "axe"])
@pytest.mark.usefixtures("no_screenshots")
async def test_a_tap_on_a_covered_element_never_passes(serve, mac, app, tmp_path, driver):  # noqa: F811
    variables = {"SIM_MCP_FLOW_LOOKUP_MS": 1, "SIM_MCP_SCREEN_DRIVER": driver}
    flows = await on_an_iphone(await serve(mac, **variables), tmp_path)
    taps = {"sheet": "Save draft"}
    if driver == "idb":
        taps |= {"unlisted": "Save draft", "banner": '{id: save-draft, point: "20%,50%"}'}
    for cover, target in taps.items():
        failure = await flows.fails("covered", f"{launch('sheet', cover=cover)}\n- tapOn: {target}")
        assert (failure["line"], app()["counts"]) == (5, {})
    if driver == "idb":
        await flows.passes(f"{launch('inset')}\n- tapOn: Row 11")
        assert app()["counts"] == {"row-11": 1}
        await flows.fails("disabled", "- launchApp\n- tapOn: Log in")
    else:
        reply = await flows.run("- tapOn: Close\n- doubleTapOn: Save draft")
        assert (reply["code"], app()["cover"]) == ("unsupported", "sheet")
        assert "flow.yaml:5: doubleTapOn needs double taps" in reply["error"]


@pytest.mark.usefixtures("no_screenshots")
async def test_a_keyboard_that_the_tree_lacks_is_hidden_and_lost_text_fails(flows, mac, app):  # noqa: F811
    mac.set_companion(flows.holder.udid, keyboard="absent")
    commands = "- launchApp\n- tapOn: Email\n- hideKeyboard\n- inputText: lost"
    assert (await flows.fails("unmet", commands))["line"] == 7
    assert (app()["focus"], app()["fields"]["email"]) == (None, "")


async def test_the_app_and_the_device_are_set_up(flows, mac, app, device, tmp_path):  # noqa: F811
    Image.new("RGB", (4, 4)).save(photo := tmp_path / "photo.png")
    await flows.passes(f"{launch('welcome')}\n- tapOn: Show list")
    pid = app()["pid"]
    await flows.passes("- pressKey: Home\n- launchApp: {stopApp: false}\n- assertVisible: Row 1")
    assert app()["pid"] == pid
    reply = await flows.passes(f"""
        - launchApp:
            clearState: true
            clearKeychain: true
            permissions: {{photos: deny, location: always}}
            arguments: {{rows: 3, isTest: true}}
        - startRecording: clip
        - setLocation: {{latitude: 52.5, longitude: 13.4}}
        - addMedia: [{photo}]
        - setClipboard: copied
        - setOrientation: LANDSCAPE_LEFT
        - waitForAnimationToEnd
        - assertVisible: {{id: corner}}
        - takeScreenshot: ../../shots/wide
        - takeScreenshot: {{path: field, cropOn: {{id: corner}}}}
        - back
    """)
    assert app()["args"] == ["-rows", "3", "isTest", "true"]
    granted = device()["permissions"][SAMPLE_BUNDLE_ID]
    assert (granted["photos"], granted["location-always"]) == ("revoke", "grant")
    assert (mac.clipboard(mac.udids[0]), len(mac.calls("simctl", "addmedia"))) == ("copied", 1)
    assert mac.calls("simctl", "keychain") and "52.5" in str(device()["location"])
    wide, field, clip = map(Path, reply["files"])
    assert wide.is_relative_to(Path(reply["report"]).parent) and clip.stat().st_size
    assert picture(wide).width > picture(wide).height
    assert picture(field).width == picture(field).height
    assert reply["warnings"] == ["flow.yaml:18: back does nothing on iOS, as in Maestro."]
    await flows.passes("- stopApp")
    assert SAMPLE_BUNDLE_ID not in mac.running_apps(mac.udids[0])


@pytest.mark.usefixtures("no_screenshots")
async def test_hooks_conditions_loops_and_retries(flows, app):
    write(flows.file.with_name("save.yaml"), "- tapOn: ${BUTTON}\n- assertTrue: ${++output.n > 2}")
    flows.file.with_name("zero.js").write_text("output.n = 0; console.log('from ' + FROM)")
    header = """
        onFlowStart: [{runScript: {file: zero.js, env: {FROM: zero}}}]
        onFlowComplete: [{tapOn: {id: BackButton}}]"""
    failure = await flows.fails(
        "unmet",
        f"""
        {launch("controls")}
        - tapOn: {{text: Absent, optional: true}}
        - runFlow: {{when: {{visible: Absent}}, commands: [{{tapOn: Crash}}]}}
        - runFlow: {{when: {{platform: Android}}, commands: [{{tapOn: Crash}}]}}
        - retry: {{maxRetries: 9, file: save.yaml, env: {{BUTTON: Save}}}}
        - repeat: {{while: {{notVisible: "Last: save 4"}}, commands: [{{tapOn: Save}}]}}
        - repeat: {{times: 2, commands: [{{evalScript: "${{output.n -= 2}}"}}]}}
        - runFlow: {{file: save.yaml, env: {{BUTTON: Save}}}}
        """,
        header,
    )
    assert (app()["counts"], app()["screen"]) == ({"save": 5}, "welcome")
    assert (Path(failure["file"]).name, failure["line"]) == ("save.yaml", 5)
    assert (failure["called_from"], failure["console"]) == ([f"{flows.file}:13"], ["from zero"])
    assert "Last: save 5" in failure["screen"]
    optional = '- runFlow: {optional: true, commands: [{evalScript: "${nothing.here}"}]}'
    assert "here" in (await flows.fails("script_error", optional))["error"]


@pytest.mark.usefixtures("no_screenshots")
async def test_what_would_never_end_is_ended(serve, mac, tmp_path, monkeypatch):  # noqa: F811
    flows = await on_an_iphone(await serve(mac, SIM_MCP_FLOW_LOOKUP_MS=1, **SHORT_WAITS), tmp_path)
    monkeypatch.setattr(interpreter, "ROUNDS_ALIKE", 2)
    monkeypatch.setattr(interpreter, "MOST_ROUNDS", 30)
    stuck = "- repeat: {while: {visible: Notifications}, commands: [{tapOn: Notifications}]}"
    failure = await flows.fails("endless", f"{launch('welcome')}\n{stuck}")
    assert "no new screen" in failure["error"]
    count = 'commands: [{evalScript: "${output.n = (output.n || 0) + 1}"}]'
    loop = f'- repeat: {{while: {{true: "${{output.n != -1}}"}}, {count}}}'
    assert "30 rounds" in (await flows.fails("endless", loop))["error"]
    monkeypatch.setattr(interpreter, "MOST_SLOW_ROUNDS", 5)
    assert "5 rounds" in (await flows.fails("endless", loop))["error"]
    fixed = '- repeat: {while: {true: "${MODE != 1}"}, commands: [{tapOn: Absent}]}'
    assert "nothing that can change" in (await flows.fails("endless", fixed))["error"]
    await flows.fails("endless", f"- repeat: {{times: 1000000000, {count}}}")
    far = f"{launch('list', rows=20)}\n- scrollUntilVisible: {{element: Row 21, timeout: 500000}}"
    assert "reached the end" in (await flows.fails("not_found", far))["error"]


@pytest.mark.usefixtures("no_screenshots")
async def test_secrets_are_masked_and_an_unset_variable_is_a_warning(serve, mac, tmp_path):  # noqa: F811
    flows = await on_an_iphone(rig := await serve(mac), tmp_path)
    commands = f"""
        {launch("controls")}
        - tapOn: {{id: notes}}
        - inputText: ${{API_TOKEN}}
        - evalScript: ${{console.log(API_TOKEN, JSON.stringify({{password:"made-s3cret"}}))}}
        - assertNotVisible: ${{MISSPELT}}
        - extendedWaitUntil: {{visible: "It is true: ${{PASSWORD}}", timeout: 1}}
    """
    header = "env: {PASSWORD: header-s3cret, HAS_TOKEN: true}"
    reply = await flows.run(commands, header, env={"API_TOKEN": f"{'x' * 200}given-s3cret"})
    assert 'matches text "It is true: ' in reply["error"] and "#notes" in reply.text
    assert "s3cret" not in f"{reply}{reply.text}{Path(reply['report']).read_text()}"
    records = [file.read_text() for file in rig.daemon.home.folder.rglob("leases/*.json*")]
    assert records and "s3cret" not in str(records)
    assert reply["warnings"] == ["flow.yaml:8: ${MISSPELT} is undefined, and stands as that word."]


async def test_the_systems_prompts_are_answered_and_the_apps_own_are_not(flows, mac, app):  # noqa: F811
    def ask(title, system):
        with mac.host.device(flows.holder.udid) as iphone:
            alert = {"title": title, "message": "", "buttons": ["Don\u2019t Allow", "Allow"]}
            iphone.running()[SAMPLE_BUNDLE_ID]["state"]["alert"] = alert | {"system": system}

    await flows.passes(launch("controls"))
    ask("“Sample” Would Like to Send You Notifications", system=True)
    await flows.passes("- setPermissions: {permissions: {notifications: deny}}\n- tapOn: Save")
    assert (app()["answer"], app()["counts"]) == ("Don\u2019t Allow", {"save": 1})
    allow = "- setPermissions: {permissions: {faceid: allow}}"
    ask("Do you want to allow “Sample” to use Face ID?", system=True)
    await flows.passes(f"{allow}\n- tapOn: {{point: '1%,99%'}}")
    assert (app()["answer"], app()["alert"]) == ("Allow", None)
    ask("Would you like to use Face ID?", system=False)
    await flows.passes(f"{allow}\n- assertVisible: Would you like to use Face ID?")


async def test_a_failure_has_its_evidence_and_a_last_crash_counts(flows, request):
    failure = await flows.fails(
        "not_found",
        f"""
        {launch("controls")}
        - tapOn: Log an error
        - tapOn: Do nothing
        - extendedWaitUntil: {{visible: Saved, timeout: 1}}
        """,
    )
    assert (failure["line"], failure["step"][:17]) == (7, "extendedWaitUntil")
    assert "Sync failed" in failure["log_errors"][0] and "Save" in failure["nearest"][0]
    assert 'button "Crash"' in failure["screen"] and picture(failure["screenshot"]).width
    request.getfixturevalue("no_screenshots")
    failure = await flows.fails("app_stopped", "- tapOn: {text: Crash, optional: true}")
    assert "Index out of range" in failure["crash"]["reason"]
    calls = (await flows.holder.ok("lease_actions"))["actions"]
    assert [(c["summary"], c.get("error")) for c in calls] == [("flow.yaml", "flows_failed")] * 2
    # Neither that crash nor one between flows is the next flow's.
    await flows.passes(launch("controls"))
    await flows.holder.ok("ui_tap", id="crash", observe=False)
    await flows.passes(launch("controls"))


@pytest.mark.usefixtures("no_screenshots")
async def test_mocks_hold_for_the_flow_alone(flows, mac):  # noqa: F811
    require_program("mitmdump")
    mac.install(flows.holder.udid, mac.bundle("feed"))
    header = """
        simMcp:
          mocks:
            - {match: {url_regex: /feed$}, times: 1, action: {body: {headline: Mocked}}}
            - {match: {url_regex: /feed$}, action: {status: 503}}"""
    commands = """
        - launchApp
        - tapOn: Refresh
        - assertVisible: Mocked
        - tapOn: Refresh
        - assertVisible: "Loads: 2"
        - assertTrue: "false"
    """
    with Origin(mac):
        failure = await flows.fails("unmet", commands, header, FEED)
    assert [request["status"] for request in failure["failed_requests"]] == [503]
    assert not (await flows.holder.ok("net_proxy_status"))["running"]


async def test_a_phone_runs_what_it_can_and_refuses_the_rest(serve, make_mac, tmp_path):
    phone = await lease_phone(serve, make_mac, **SHORT_WAITS)
    flows = Runner(phone.holder, tmp_path)
    reply = await flows.run("- launchApp\n- clearState\n- pressKey: Lock", variants=["dark"])
    assert reply["code"] == "unsupported" and not phone.requests
    assert "the variant dark needs a simulator" in reply["error"]
    assert "flow.yaml:5: clearState needs a simulator" in reply["error"]
    await flows.passes(f"\n    - launchApp{LOG_IN}", env={"PASSWORD": "hunter2"})
    assert phone.app["screen"] == "welcome"


async def test_a_mac_app_is_borrowed_by_name(serve, tmp_path):
    desktop = await open_desktop(serve, **SHORT_WAITS)
    arguments = {"session_id": "a", "devices": [f"mac:{SAMPLE_BUNDLE_ID}"], "wait_sec": 600}
    path = write(tmp_path / "flow.yaml", "- launchApp")
    reply = await desktop.rig.fails("unsupported", "flow_run", path=path, **arguments)
    assert "stopApp: false" in reply["error"]
    write(Path(path), f"\n    - launchApp: {{stopApp: false}}{LOG_IN}")
    await desktop.rig.ok("flow_run", path=path, env={"PASSWORD": "x"}, **arguments)
    assert desktop.email == "ann@example.com"
