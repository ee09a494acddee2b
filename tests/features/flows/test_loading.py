import os
import re
from textwrap import dedent

import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.cli.flow.check import check
from sim_mcp.features.flows.loading.commands import COMMANDS
from sim_mcp.features.flows.loading.globs import matches
from sim_mcp.features.flows.loading.workspace import load_plan
from sim_mcp.features.flows.model import steps
from sim_mcp.features.flows.model.steps import Condition, Selector
from tests.support.shared import recorded

HEADER = "appId: com.example.app\n---\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text, header=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(header + dedent(text).lstrip("\n"))
        return path

    return write


@pytest.fixture
def load(write):
    return lambda text: load_plan([write("flow.yaml", text, HEADER)]).flows[0].steps


def refusal(*paths, **options):
    with pytest.raises(Failure) as raised:
        load_plan(paths, **options)
    assert (raised.value.code, raised.value.outcome) == ("bad_flow", "refused")
    return str(raised.value)


def test_each_recorded_flow_loads_unless_a_file_was_left_out():
    folder = recorded("flows")
    rows = re.findall(
        r"^## (\S+)|^\| `(.*)` \| (?:sub-)?flow \|.*\|(.*)\|$",
        (folder / "SOURCES.md").read_text(),
        re.MULTILINE,
    )
    checked = 0
    for heading, original, left_out in rows:
        if heading:
            files = sorted((folder / heading).rglob("*.y*ml"), key=lambda file: -len(file.parts))
            team = folder / heading
            continue
        file = next(file for file in files if original.endswith(str(file.relative_to(team))))
        if left_out.strip():
            lines = refusal(file).splitlines()
            assert all(re.search(r":\d+: There is no file \S+\.js\.", line) for line in lines)
        else:
            assert load_plan([file]).flows[0].steps
        checked += 1
    assert checked == 56


def test_text_stays_as_it_is_written(load):
    texts = ["No", "off", "007", "1.10", "12:30", "1e3", "true"]
    assert [step.text for step in load("".join(f"- inputText: {t}\n" for t in texts))] == texts
    tap, emoji, empty = load('- tapOn: 010\n- inputText: "\\ud83d\\ude00"\n- inputText: ""')
    assert (tap.element, emoji.text, empty.text) == (Selector(text="010"), "😀", "")


def test_commands_take_their_short_and_long_forms(load, write):
    script = write("scripts/a.js", "output.a = 1")
    launch, other, double, spot, wait, swipe, run, loop, old = load("""
        - launchApp
        - launchApp:
            appId: other
            stopApp: No
            arguments: {quiet: true, word: "true", count: 007}
        - doubleTapOn:
            id: row
            index: ${ROW}
            traits: text long-text
            childOf: List
            point: 10%, 50%
            waitToSettleTimeoutMs: 60_000
            label: Open it
        - longPressOn: {point: "5,6", optional: true}
        - extendedWaitUntil:
            notVisible: {text: Busy, optional: true}
            timeout: 5_000
        - swipe: {from: {text: Card, point: "50%,85%"}, direction: LEFT}
        - runScript: scripts/a.js
        - repeat:
            while: {true: "${more}", platform: iOS}
            commands: [scroll]
        - hide keyboard
    """)
    assert (launch.app_id, launch.stop_app, launch.permissions) == ("com.example.app", True, None)
    assert (other.app_id, other.stop_app, other.at.line) == ("other", False, 4)
    assert other.arguments == {"quiet": True, "word": "true", "count": "007"}
    assert double.element == Selector(
        id="row", index="${ROW}", traits=("text", "long-text"), child_of=Selector(text="List")
    )
    assert (double.repeat, double.point, double.label) == (2, "10%, 50%", "Open it")
    assert double.wait_to_settle_timeout_ms == 30_000
    assert (spot.element, spot.is_long, spot.optional) == (None, True, True)
    assert spot.source == 'longPressOn: {point: "5,6", optional: true}'
    assert (wait.not_visible, wait.optional) == (Selector(text="Busy"), True)
    assert (swipe.element.text, swipe.point, swipe.direction) == ("Card", "50%,85%", "left")
    assert (run.file, run.code) == (script, "output.a = 1")
    assert loop.condition == Condition(platform="ios", true="${more}")
    assert [type(step) for step in (*loop.steps, old)] == [steps.Scroll, steps.HideKeyboard]


def test_a_bare_command_either_loads_or_says_what_it_needs(write):
    bare = set()
    for word in COMMANDS:
        try:
            load_plan([write("flow.yaml", f"- {word}", HEADER)])
            bare.add(word)
        except Failure as failure:
            assert re.search(f":3: {word} (needs|takes)", str(failure))
    assert {"launchApp", "eraseText", "back", "inputRandomEmail", "toggleDarkMode"} <= bare
    assert not bare & {"tapOn", "swipe", "runFlow", "setDarkMode", "extendedWaitUntil"}


FAULTS = {
    "- scroll\n- tapon: A": "4: 'tapon' is not a command. Did you mean tapOn?",
    "- tapOn:\n    txt: A": "4: tapOn has no key 'txt'. Did you mean text?",
    "- tapOn:\n    below:\n      ID: a": "5: below has no key 'ID'. Did you mean id?",
    "- launchApp:\n    clearstate: true": "no key 'clearstate'. Did you mean clearState?",
    "- assertVisible:\n    text: A\n    timeout: 5": "For a longer wait, use extendedWaitUntil.",
    "- launchApp:": "3: launchApp has a colon but no value. Drop the colon",
    "- tapOn: #1": "3: tapOn has a colon but no value. Give one; text that starts with #",
    "- tapOn:\n  text: A": "4: text stands level with tapOn. Indent it further.",
    "- scroll: {}\n  back: {}": "4: back stands level with scroll. Put a dash before it.",
    "- pressKey: Entre": "Did you mean enter?",
    "- swipe: {direction: lfet}": "Did you mean left?",
    "- swipe: {start: '1,2'}": "3: swipe takes either a direction, or a start and an end.",
    "- tapOn: {point: '50%,150%'}": "3: In point, '50%,150%' is not a point.",
    "- tapOn: {id: a, enabled: maybe}": "3: enabled takes true or false, not maybe.",
    "- inputRandomText: {length: 99999999}": "3: length must be from 0 to 10,000",
    "- extendedWaitUntil: {visible: A, timeout: 5s}": "3: In timeout, '5s' is not a number.",
    "- runFlow: {commands: [back], env: {A: }}": '3: A has no value. For empty text, write "".',
    "- runFlow: flows.yaml": "3: There is no file flows.yaml. Did you mean flow.yaml?",
    "- runFlow: ${NAME}.yaml": "A path cannot hold a variable.",
    "- runFlow: {when: {platform: android}, file: a.yaml}": "3: There is no file a.yaml.",
    "- addMedia: [cat.png]": "3: There is no file cat.png.",
    "- runFlow: flow.yaml": "3: flow.yaml includes itself (flow.yaml > flow.yaml).",
    "- repeat: {commands: [back]}": "3: repeat would never end.",
    "- assertWithAI: It looks fine": "3: sim-mcp lacks assertWithAI",
    "- tapOn: {css: .a}": "3: sim-mcp lacks css",
    "- tapOn: &a A\n- tapOn: *a": "4: *a is an alias",
    '- tapOn: "\\d+"': "3: This is not valid YAML: found unknown escape character",
    "- tapOn: A\n- tapOn: B: C": "4: This is not valid YAML",
    "- tapOn: \x1b": "3: YAML does not allow the character U+001B here.",
    "- tapOn:\xa0A": "3: YAML does not allow the character U+00A0 here. It is a no-break space",
    "- " + "[" * 100: "3: This is nested over 64 deep.",
    "- " + "[" * 100_000: "3: This is n",
    "#" * 2**20: "over the limit of 1 MiB",
    "": "1: The commands are missing.",
}


def test_a_fault_names_its_file_its_line_and_the_nearest_word(write):
    for text, expected in FAULTS.items():
        file = write("flow.yaml", text, HEADER)
        assert (said := refusal(file)).startswith(f"{file}:")
        assert expected in said
    for text, expected in {
        "- launchApp": "1: The header is missing.",
        "name: A\nappid: a\n---\n- back": "2: The header has no key 'appid'. Did you mean appId?",
        "url: https://example.com\n---\n- back": "1: A flow with a url is for a web browser",
        "appId: a\njsEngine: rhino\n---\n- back": "2: Maestro has dropped the Rhino engine",
        "appId: a\nonFlowStart:\n  - bak\n---\n- back": "3: 'bak' is not a command.",
    }.items():
        assert expected in refusal(write("flow.yaml", text))


def test_every_fault_is_reported_once(write, tmp_path):
    write("shared/login.yaml", "- tap: A", HEADER)
    for name in "ab":
        write(f"{name}.yaml", "- runFlow: shared/login.yaml\n- scrol\n- bak", HEADER)
    places = [line.split(": ")[0] for line in refusal(tmp_path).splitlines()]
    expected = ["shared/login.yaml:3", "a.yaml:4", "a.yaml:5", "b.yaml:4", "b.yaml:5"]
    assert places == [f"{tmp_path}/{place}" for place in expected]
    assert len(refusal(write("c.yaml", "- bak\n" * 5000, HEADER)).splitlines()) == 101


def test_what_maestro_passes_over_in_silence_is_a_warning(write):
    text = """
        appId: a
        onFlowEnd: [back]
        ---
        - inputText: {text: A, id: field}
        - assertVisible: {label: Welcome}
        - tapOn: {id: a, id: b}
        ---
        - tapOn: Never
    """
    plan = load_plan([write("flow.yaml", text)])
    assert sorted(warning.split("flow.yaml:")[1] for warning in plan.warnings) == [
        "2: The header's onFlowEnd is ignored. Did you mean onFlowComplete?",
        "4: inputText ignores id.",
        "5: assertVisible fits any element. Give its text or its id.",
        "6: id is given twice, and only the last counts.",
        "8: What follows a second `---` never runs. Remove that line.",
    ]
    assert len(plan.flows[0].steps) == 3


def test_what_we_lack_is_refused_only_where_ios_would_reach_it(load, write):
    write("ai.yaml", "- assertWithAI: Fine", HEADER)
    elsewhere = "- runFlow: {when: {platform: Web}, file: ai.yaml}\n"
    assert load(elsewhere)[0].flow.steps == ()
    assert "lacks assertWithAI" in refusal(
        write("b.yaml", f"{elsewhere}- runFlow: ai.yaml", HEADER)
    )


def test_a_sub_flow_has_its_own_app_hooks_and_folder(write):
    body, script = write("mocks/a.json", "{}"), write("lib/a.js", "1")
    sub = write("lib/sub.yaml", "appId: sub\nonFlowStart: [runScript: a.js]\n---\n- stopApp")
    text = """
        appId: top
        name: Checkout
        tags: [smoke]
        env: {PIN: 0012}
        simMcp:
          settings: {text_size: large}
          mocks:
            - action: {status: 201, body: {ok: true, code: "7", none: null}}
            - action: {map_local: mocks/a.json}
        ---
        - runFlow: {file: lib/sub.yaml, env: {A: b}}
    """
    (flow,) = load_plan([file := write("top.yaml", text)]).flows
    assert (flow.name, flow.tags, flow.env) == ("Checkout", ("smoke",), {"PIN": "0012"})
    assert flow.settings == {"text_size": "large"}
    assert [mock["action"] for mock in flow.mocks] == [
        {"status": 201, "body": {"ok": True, "code": "7", "none": None}},
        {"map_local": str(body)},
    ]
    inner = flow.steps[0].flow
    assert (inner.name, inner.steps[0].app_id, inner.on_flow_start[0].file) == (
        "sub",
        "sub",
        script,
    )
    assert flow.reads == {file, sub, script, body}


def test_sub_flows_that_loop_multiply_or_block_are_refused(write, tmp_path):
    write("b.yaml", "- retry: {file: loop/a.yaml}", HEADER)
    (tmp_path / "loop").symlink_to(tmp_path)
    said = refusal(write("a.yaml", "- runFlow: b.yaml", HEADER))
    assert "b.yaml:3: a.yaml includes itself (a.yaml > b.yaml > a.yaml)" in said

    for width, levels, expected in (10, 12, "over 100,000 steps"), (1, 200, "nested over 30 deep"):
        top = write("0.yaml", "- back", HEADER)
        for level in range(levels):
            top = write(f"{level + 1}.yaml", f"- runFlow: {level}.yaml\n" * width, HEADER)
        assert expected in refusal(top)
    # Files that were read earlier count in full.
    assert "nested over 30 deep" in refusal(*(tmp_path / f"{n}.yaml" for n in range(40)))

    os.mkfifo(tmp_path / "pipe.yaml")
    assert "not an ordinary file" in refusal(tmp_path / "pipe.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_crlf_change_nothing(write, encoding):
    file = write("flow.yaml", "- tapOn: Café\n- inputText: |\n    a\n    b\n", HEADER)
    plain = load_plan([file])
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
    assert load_plan([file]) == plain
    file.write_bytes(f"{HEADER}- tapOn: Café".encode("latin-1"))
    assert "flow.yaml:3: This is not UTF-8." in refusal(file)


def test_a_workspace_chooses_by_patterns_and_tags_and_puts_some_first(write, tmp_path):
    def flow(name, *tags, more=""):
        return write(name, f"appId: a\ntags: [{', '.join(tags)}]\n{more}---\n- back")

    def names(*paths, **options):
        return [flow.name for flow in load_plan(paths or [tmp_path], **options).flows]

    top, slow = flow("top.yml", "smoke"), flow("slow.yaml", "smoke", "slow")
    flow("deep/er/pay.yaml", "money", more="name: Paying\n")
    flow("deep/draft.yaml")
    write("staging.yaml", "includeTags: money")
    assert names() == ["slow", "top"]
    assert names(exclude_tags=["slow"]) == names(top, slow, exclude_tags=["slow"]) == ["top"]
    assert names(slow, exclude_tags=["slow"]) == ["slow"]
    assert "these flows have: slow, smoke." in refusal(tmp_path, config=tmp_path / "staging.yaml")

    write("broken.yaml", "url: https://example.com\ntags: [slow]\n---\n- tapOn: {css: a}")
    config = """
        flows: ["**", "!**/draft.*"]
        excludeTags: [slow]
        testOutputDir: out
        includeTag: a
        executionOrder:
          continueOnFailure: false
          flowsOrder: [top, Payin, Paying]
    """
    write("config.yaml", config)
    plan = load_plan([tmp_path])
    assert ([flow.name for flow in plan.sequence], plan.others) == (["top", "Paying"], ())
    assert (plan.continue_on_failure, plan.output_folder) == (False, tmp_path / "out")
    assert [warning.split(". ")[-1] for warning in plan.warnings] == [
        "Did you mean includeTags?",
        "Did you mean Paying?",
    ]
    assert names(include_tags=["money", "slow"]) == ["Paying"]

    write("config.yaml", "flows: [tests/*]")
    assert "No flow matches tests/*." in refusal(tmp_path)
    assert "no such file or folder" in refusal(tmp_path / "absent")


def test_globs_are_java_s():
    for glob, fitting, other in [
        ("*", "a.yaml", "b/a.yaml"),
        ("b/**", "b/c/a.yaml", "bb/a.yaml"),
        ("**/*.yaml", "b/c/a.yaml", "a.yaml"),
        ("{a,b*}/?.y*ml", "bc/d.yml", "c/d.yml"),
        ("[!a-c]*", "d.yaml", "b.yaml"),
        (r"\[a\].*", "[a].yaml", "a.yaml"),
        ("*a" * 100 + "b", "a" * 200 + "b", "a" * 200),
    ]:
        assert matches(glob, fitting)
        assert not matches(glob, other)


def test_flow_check_prints_faults_and_exits_with_1(write, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("good.yaml", "- back", HEADER)
    assert check(tmp_path) == 0
    assert capsys.readouterr() == ("1 flow loads.\n", "")

    write("bad.yaml", '- "\\e[2Jscroll": {}\n  b: c', HEADER)
    assert check(tmp_path) == 1
    assert capsys.readouterr().err.startswith("bad.yaml:4: b stands level with \ufffd[2Jscroll.")

    write("bad.yaml", "appId: a\nsimMcp: {mocks: [action: {staus: 500}]}\n---\n- back")
    assert check(tmp_path) == 1
    assert "Did you mean status?" in capsys.readouterr().err

    for more, is_all in {"": True, "- scrol": False}.items():
        write("bad.yaml", f"- runScript: keys.js\n- runScript: keys.js\n{more}", HEADER)
        assert check(tmp_path) == 1
        said = capsys.readouterr().err
        assert said.endswith("The only fault is that 1 file is missing: keys.js\n") == is_all


def test_a_web_flow_is_passed_over_among_others(write, tmp_path):
    write("web.yaml", "url: https://example.com\n---\n- tapOn: {css: a}")
    assert "is for a web browser" in refusal(tmp_path)
    write("app.yaml", "- back", HEADER)
    plan = load_plan([tmp_path])
    assert [flow.name for flow in plan.flows] == ["app"]
    assert "web.yaml:1: A flow with a url is for a web browser" in plan.warnings[0]


def test_the_header_adds_to_steps_by_their_labels(write):
    text = """
        appId: a
        simMcp:
          steps:
            Start: {env: {MODE: test}}
            Go offline: {mocks: [action: {fail: offline}]}
        ---
        - launchApp: {label: Start}
        - runFlow: {label: Go offline, commands: [back]}
    """
    launch, change = load_plan([write("flow.yaml", text)]).flows[0].steps
    assert launch.environment == {"MODE": "test"}
    assert (change.flow.mocks, len(change.flow.steps)) == (({"action": {"fail": "offline"}},), 1)
    said = refusal(write("flow.yaml", text.replace("label: Go offline", "label: Go of line")))
    assert "flow.yaml:2: simMcp names the step 'Go offline'" in said
