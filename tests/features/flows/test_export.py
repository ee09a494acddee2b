import os
import re
from pathlib import Path
from random import Random

import pytest
import yaml

from sim_mcp.base.actions import Action, Story
from sim_mcp.features.flows.exporting.calls import draft_of
from sim_mcp.features.flows.exporting.selectors import selector_for
from sim_mcp.features.flows.loading.workspace import load_plan
from sim_mcp.features.flows.model import templates
from sim_mcp.features.flows.model.matching import matches
from sim_mcp.features.flows.model.steps import Selector
from sim_mcp.virtual import SAMPLE_BUNDLE_ID as SAMPLE
from sim_mcp.virtual import DeviceSpec
from tests.features.flows.running import TO_THE_END, write
from tests.features.flows.test_matching import node, screen_of

PASSWORD = "hunter2 ${x}"
TEXTS = ["No", "007", "a: b # c", "${1 + 1}", r"\${x}", 'it\'s "$5"', "- [x]*"]
LISTED = re.compile(r"^\s*(e\d+) (\w+)(.*)$", re.MULTILINE)
WHAT_SHOWS = ("screen", "stack", "alert", "fields", "switches", "counts", "row", "tab", "urls")


@pytest.fixture
async def rig(serve, make_mac):
    return await serve(make_mac([DeviceSpec("iPhone 17")] * 2, boot_seconds=0))


async def replay(rig, holder, tmp_path):
    """Export a lease and run it on the other simulator. Returns the reply and that holder."""
    saved = await holder.ok("lease_actions", format="flow", save_to=str(tmp_path / "flows"))
    other = await rig.acquire("replayer")
    rig.mac.install(other.udid)
    env = dict.fromkeys(saved.get("variables", ()), PASSWORD)
    reply = await other.call("flow_run", path=saved["path"], env=env, **TO_THE_END)
    text = Path(saved["path"]).read_text()
    assert reply["ok"], f"{reply}\n{reply.text}\n{text}"
    assert "hunter2" not in text
    return saved, other


async def take_a_step(holder, random):
    listed = LISTED.findall((await holder.ok("ui_describe", max_chars=20_000)).text)
    usable = [(ref, role) for ref, role, rest in listed if "#crash" not in rest]
    targets = [each for each in usable if each[1] not in ("text", "heading", "key", "group")]
    if random.random() < 0.35 or not targets:
        screen = random.choice(["list", "controls", "orders", "login", "welcome"])
        tool, arguments = random.choice(
            [
                ("app_open_url", {"url": f"sample://{screen}"}),
                ("app_open_url", {"url": f"sample://{screen}?from=mail"}),
                ("app_launch", {"bundle_id": SAMPLE, "args": ["-screen", screen, "-rows", "30"]}),
                ("ui_scroll", {"direction": random.choice(["up", "down"]), "distance": 200}),
                ("ui_scroll", {"until": f"#row-{random.randint(1, 30)}"}),
                ("sim_rotate", {"orientation": random.choice(["portrait", "landscape_left"])}),
                ("ui_gesture", {"preset": "swipe-from-left-edge"}),
                ("ui_key", {"keys": [random.choice(["return", "backspace"])]}),
            ]
        )
        return await holder.call(tool, **arguments)
    ref, role = random.choice(targets)
    if role in ("textfield", "securefield"):
        text = PASSWORD if role == "securefield" else random.choice(TEXTS)
        return await holder.call("ui_type", ref=ref, text=text, clear=random.random() < 0.5)
    if role == "switch":
        return await holder.call("ui_set_value", ref=ref, value=random.choice("01"))
    if random.random() < 0.3:
        return await holder.call("ui_batch", steps=[f"tap --ref {ref}"])
    return await holder.call("ui_tap", ref=ref)


@pytest.mark.parametrize("seed", range(int(os.environ.get("WALKS", "2"))))
async def test_a_random_walk_replays_to_the_same_screen(rig, tmp_path, seed):
    random = Random(seed)
    first = ["welcome", "login", "list", "controls"][seed % 4]
    holder = await rig.with_sample_app(args=["-screen", first])
    for _ in range(int(os.environ.get("WALK_STEPS", "10"))):
        await take_a_step(holder, random)
    _, other = await replay(rig, holder, tmp_path)
    walked, replayed = (rig.mac.app_state(each.udid) for each in (holder, other))
    assert [replayed.get(key) for key in WHAT_SHOWS] == [walked.get(key) for key in WHAT_SHOWS]


@pytest.mark.usefixtures("no_screenshots")
async def test_launches_settings_secrets_scrolls_and_waits_replay(rig, tmp_path):
    holder = await rig.acquire()
    rig.mac.install(holder.udid)
    await holder.fails("nothing_to_export", "lease_actions", format="flow")
    await holder.ok("sim_configure", appearance="dark", text_size="large", observe=False)
    await holder.ok("app_launch", bundle_id=SAMPLE, env={"MODE": "test", "API_KEY": PASSWORD})
    await holder.ok("ui_type", id="email", text="ada@example.com")
    await holder.ok("ui_type", id="password", text=f"{PASSWORD}\n")
    await holder.ok("ui_wait", label="Welcome", timeout=30)
    await holder.fails("not_found", "ui_tap", label="Absent")
    await holder.ok("sim_configure", language="de", observe=False)
    steps = ["tap --id list", "scroll --until '#row-20'", "tap --id row-19", "assert --id detail"]
    await holder.ok("ui_batch", steps=steps)
    await holder.ok("sim_memory_warning")
    await holder.ok(
        "flow_run", path=write(tmp_path / "flows" / "dot.yaml", "- openLink: sample://.")
    )

    shown = await holder.ok("lease_actions", format="flow")
    assert shown["variables"] == ["API_KEY", "PASSWORD"]
    assert "sim_memory_warning (1)" in shown["note"] and "failed are left out" in shown["note"]
    assert "hunter2" not in shown.text
    header, commands = yaml.safe_load_all(shown.text)
    assert header["simMcp"] == {
        "settings": {"text_size": "large"},
        "steps": {
            "Launch with variables (1)": {"env": {"MODE": "test", "API_KEY": "${API_KEY}"}},
            "Change the settings (2)": {"settings": {"language": "de"}},
        },
    }
    above = {"element": {"id": "row-19"}, "direction": "UP"}
    assert commands[2:-1] == [
        {"setDarkMode": "enabled"},
        {"launchApp": {"permissions": {}, "label": "Launch with variables (1)"}},
        {"tapOn": {"id": "email"}},
        {"inputText": "ada@example.com"},
        {"tapOn": {"id": "password"}},
        {"inputText": "${PASSWORD}"},
        {"pressKey": "Enter"},
        {"extendedWaitUntil": {"visible": "Welcome", "timeout": 30_000}},
        {"runFlow": {"label": "Change the settings (2)", "commands": []}},
        {"tapOn": {"id": "list"}},
        {"scrollUntilVisible": commands[12]["scrollUntilVisible"] | {"direction": "DOWN"}},
        {"scrollUntilVisible": above | {"visibilityPercentage": 30}},
        {"tapOn": {"id": "row-19"}},
        {"assertVisible": {"id": "detail"}},
    ]

    saved, other = await replay(rig, holder, tmp_path)
    assert saved["path"].startswith(f"{tmp_path}/flows/flow-")
    state = rig.mac.app_state(other.udid)
    assert (state["row"], state["fields"]["password"]) == (19, PASSWORD)
    assert (state["env"]["API_KEY"], state["urls"]) == (PASSWORD, ["sample://."])
    unset = await other.call("flow_run", path=saved["path"], **TO_THE_END)
    assert "API_KEY" in unset["failures"][0]["step"]


def exported(tmp_path, *actions):
    """The flow of some calls, as it loads, and its text."""
    launch = Action("app_launch", "", arguments={"bundle_id": "a.b"})
    calls = [launch, *actions]
    draft = draft_of(Story("h", "lease", "ok", 0, len(calls), 0), calls, None, tmp_path)
    (file := tmp_path / "flow.yaml").write_text(text := draft.as_yaml())
    plan = load_plan([file])
    assert not plan.warnings
    return plan.flows[0], text


def test_only_a_list_that_has_moved_is_searched_for_a_target(tmp_path):
    def action(line, page=1, **facts):
        return Action("ui", "", steps=[line], size=(400, 800), page=page, **facts)

    tap = {"selector": {"id": "a"}, "in_list_at": (200, 700)}
    slider = {"element": {"role": "slider"}, "strokes": [(100, 300, 250, 300)]}
    _, text = exported(
        tmp_path,
        action("set-value --id volume --value 80", **slider),
        action("tap --id a", **tap),
        action("scroll down", strokes=[(200, 600, 200, 200)]),
        action("tap --id a", page=2, **tap),
        action("tap --id a", **tap),
    )
    search = {"element": {"id": "a"}, "direction": "DOWN", "visibilityPercentage": 30}
    assert list(yaml.safe_load_all(text))[1][1:] == [
        {"swipe": {"start": "100,300", "end": "250,300", "duration": 450}},
        {"tapOn": {"id": "a"}},
        {"swipe": {"start": "50%,75%", "end": "50%,25%", "duration": 1200}},
        {"tapOn": {"id": "a"}},
        {"scrollUntilVisible": search},
        {"tapOn": {"id": "a"}},
    ]


def test_any_text_is_written_so_that_it_stays_itself(tmp_path):
    texts = [*TEXTS, "a\nb\t", " \x85\u2028\x7f\ufeff😀 ", "null", "${a$b}", "x" * 300]
    lines = [f"type --clear -- '{text}'" for text in texts if "'" not in text]
    flow, _ = exported(tmp_path, Action("ui_batch", "", steps=lines))
    typed = ["".join(templates.parts(step.text)) for step in flow.steps if step.word == "inputText"]
    assert typed == [text for text in texts if "'" not in text]


def test_mocks_change_where_they_did_under_the_lease(tmp_path):
    (body := tmp_path / "feed.json").write_text("{}")
    rule = {"match": {"url_regex": "/a?key=***"}, "action": {"body": {"on": "007", "n": 1e20}}}
    flow, text = exported(
        tmp_path,
        Action("net_proxy_start", "", arguments={"rules": [rule]}),
        Action("map_local", "", arguments={"url_regex": "/feed", "file": str(body)}),
        Action("net_proxy_stop", "", arguments={"rules": []}),
    )
    rule["match"]["url_regex"] = "/a?key=.*"
    mapping = {"match": {"url_regex": "/feed"}, "action": {"map_local": str(body)}}
    assert flow.mocks is None
    assert [step.flow.mocks for step in flow.steps[1:]] == [(rule,), (mapping, rule), ()]
    assert 'map_local: "feed.json"' in text


def test_each_kind_of_call_has_its_command_or_a_comment(tmp_path):
    def call(tool, **arguments):
        return Action(tool, "", is_input=True, arguments=arguments)

    lines = [
        "tap --label 'Price (USD)' --count 2",
        "tap -x 10.4 -y 20 --duration 2",
        "gesture pinch-in",
        "key a shift+b return cmd+a",
        "type --secret",
        "type --secret",
        "alert -- Allow",
        "assert --contains 1.5 --absent",
        "sleep 2",
    ]
    permissions = {"photos": "revoke", "location-always": "grant"}
    _, text = exported(
        tmp_path,
        Action("ui_batch", "", steps=lines),
        call("app_open_url", url="a://b?token=***&page=2"),
        call("sim_rotate", orientation="portrait_upside_down"),
        call("sim_configure", location="1.5,-2", bundle_id="a.b", permissions=permissions),
        call("app_terminate", bundle_id="a.b"),
        call("app_launch", bundle_id="c.d", reset=True, args=["-Demo", "--level", "2", "-n", "No"]),
    )
    never = {"visible": {"id": "no such element"}, "optional": True}
    assert list(yaml.safe_load_all(text))[1][2:] == [
        {"launchApp": {"permissions": {"all": "unset"}}},
        {"doubleTapOn": r"Price \(USD\)"},
        {"longPressOn": {"point": "10,20"}},
        {"inputText": "aB"},
        {"pressKey": "Enter"},
        {"inputText": "${SECRET}"},
        {"tapOn": "Allow"},
        {"assertNotVisible": r".*1\.5.*"},
        {"extendedWaitUntil": never | {"timeout": 2000, "label": "Wait 2 s"}},
        {"openLink": "a://b?token=${TOKEN}&page=2"},
        {"setOrientation": "UPSIDE_DOWN"},
        {"setLocation": {"latitude": 1.5, "longitude": -2}},
        {
            "setPermissions": {
                "appId": "a.b",
                "permissions": {"photos": "deny", "location": "always"},
            }
        },
        "stopApp",
        {
            "launchApp": {
                "appId": "c.d",
                "clearState": True,
                "permissions": {"all": "unset"},
                "arguments": {"-Demo": True, "--level": "2", "n": "No"},
            }
        },
    ]
    assert re.findall("# Left out.*: (.*)", text) == ["pinch-in", "the key cmd+a"]


def test_a_target_is_named_so_that_maestro_finds_it_and_no_other():
    def row(id, y):
        return node(id, 0, y, "", node("", 200, y, "Delete", role="button"), role="cell")

    screen = screen_of(
        node("", 0, 500, "Add", role="button"),
        node("", 0, 50, "ADD"),
        node("a.b", 0, 70, "x"),
        node("axb", 0, 90, "Hello hunter2"),
        node("axb", 0, 110, "Total: $5"),
        row("tea", 200),
        row("milk", 300),
    )

    def selector(label, nth=0):
        element = [each for each in screen.nodes if each.label == label][nth]
        keys = selector_for(screen, element, lambda text: "hunter2" in text)
        plain = {key: str(value) for key, value in keys.items() if key != "childOf"}
        parent = keys.get("childOf") and Selector(**keys["childOf"])
        assert matches(screen, Selector(**plain, child_of=parent)) == [element]
        return keys

    assert selector("Add") == {"text": "Add", "index": 1}
    assert selector("x") == {"id": r"a\.b"}
    assert selector("Hello hunter2") == {"id": "axb", "index": 0}
    assert selector("Total: $5") == {"text": r"Total: \$5"}
    assert selector("Delete", 1) == {"text": "Delete", "childOf": {"id": "milk"}}
