"""The screen model on its own: properties of any tree, recorded trees, and the grammars."""

import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim_mcp.base.errors import Failure
from sim_mcp.kinds.simulator.axe.tree import parse_tree
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model import listing, matching
from sim_mcp.screen.model.diff import compare
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.export import as_step
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.keys import Chord
from sim_mcp.screen.model.refs import Refs
from sim_mcp.screen.model.screen import MAX_DEPTH, MAX_NODES, Screen
from sim_mcp.screen.model.selectors import Selector, parse_selector
from sim_mcp.screen.model.steps import parse_steps
from tests.support.shared import recorded

WHOLE = {"x": 0, "y": 0, "width": 402, "height": 874}
TYPES = ["Button", "Group", "Heading", "StaticText", "TextField", "Slider", "Sheet", "Keyboard"]
TYPES += ["NavigationBar", "Table"]

words = st.none() | st.sampled_from(["", "A", "B", "Tab Bar", 'a"\n\u2028']) | st.text(max_size=5)
sides = st.sampled_from([-900, -1, 0, 0.5, 44, 402, 874, 1e9])
frames = st.none() | st.just(WHOLE) | st.fixed_dictionaries(dict.fromkeys(WHOLE, sides))
fields = {
    "type": st.sampled_from(TYPES),
    "AXLabel": words,
    "AXUniqueId": words,
    "AXValue": words | st.floats(-2, 2),
    "frame": frames,
    "enabled": st.booleans(),
}
nodes = st.recursive(
    st.fixed_dictionaries(fields),
    lambda inner: st.fixed_dictionaries(fields | {"children": st.lists(inner, max_size=4)}),
    max_leaves=6,
)
pages = st.lists(nodes, max_size=5)


def read(refs, children):
    raw = [{"type": "Application", "frame": WHOLE, "children": children}]
    return refs.assign(Screen(parse_tree(json.dumps(raw).encode())))


def show(refs, *rows, title="Page"):
    """Each row is a list of (role, label, id)."""
    elements = [
        Element(role, label, id=id, frame=Rect(100 * column, 100 + 50 * number, 90, 44))
        for number, row in enumerate([[("heading", title, "")], *rows])
        for column, (role, label, id) in enumerate(row)
    ]
    return refs.assign(Screen(Tree(Element("app", frame=Rect(**WHOLE), children=elements))))


@settings(max_examples=120)
@given(pages, st.integers(200, 2000))
def test_any_tree_renders_and_each_ref_resolves_to_its_own_element(children, max_chars):
    screen = read(Refs(), children)
    chosen, _ = listing.select(screen, listing.Filter(hidden=True))
    lines = []
    while len(lines) < len(chosen):
        text, left_out = listing.page(screen, chosen, len(lines), max_chars)
        assert len(text) <= max_chars
        lines += text.splitlines()[: -1 if left_out else None]
    assert len(lines) == len(screen.elements) == len(screen.by_ref)
    for line, element in zip(lines, chosen, strict=True):
        assert matching.resolve(screen, parse_selector(line.split()[0])) is element


@settings(max_examples=120)
@given(pages, pages, st.data())
def test_a_diff_applied_to_the_old_screen_gives_the_new_one(old, more, data):
    def facts(elements):
        return {e.ref: (e.role, e.label, e.id, e.value, e.enabled, e.frame) for e in elements}

    kept = [node | data.draw(st.fixed_dictionaries({}, optional=fields)) for node in old[1:]]
    refs = Refs()
    before, after = read(refs, old), read(refs, [*kept, *more[:2]])
    diff, state = compare(before, after), facts(before.elements)
    for element in diff.went:
        del state[element.ref]
    assert state.keys().isdisjoint(facts(diff.came))
    assert state | facts([*diff.came, *diff.changed, *diff.moved]) == facts(after.elements)
    assert str(diff)
    assert compare(after, read(refs, [*kept, *more[:2]])).extent == "nothing"


@given(
    st.lists(st.lists(st.sampled_from("ABCDE"), unique=True, min_size=1), max_size=6),
    st.booleans(),
    st.booleans(),
)
def test_a_ref_never_passes_to_the_twin_in_another_row(states, button_first, numbered):
    refs, owners = Refs(), {}
    for names in [list("ABCDE"), *states]:
        rows = [
            [("text", name, f"row-{n}" if numbered else ""), ("button", "Delete", "")]
            for n, name in enumerate(names)
        ]
        screen = show(refs, *(row[::-1] if button_first else row for row in rows))
        buttons = [element for element in screen.elements if element.role == "button"]
        for name, button in zip(names, buttons, strict=True):
            assert owners.setdefault(button.ref, name) == name


def test_a_ref_follows_a_new_label_but_not_a_renumbered_row():
    refs = Refs()
    play = show(refs, [("button", "Play", "toggle")]).elements[1].ref
    assert show(refs, [("button", "Pause", "toggle")]).elements[1].ref == play
    first = show(refs, [("cell", "Ann", "row-0")], [("cell", "Bo", "row-1")]).elements[1].ref
    assert first not in show(refs, [("cell", "Bo", "row-0")]).by_ref


@pytest.mark.parametrize("shape", ["wide", "deep", "bottomless"])
def test_a_tree_past_the_limits_is_refused(shape):
    def nested(depth):
        return b'{"children":[' * depth + b"]}" * depth

    def wide(count):
        return b'{"children":[' + b",".join([b"{}"] * (count - 1)) + b"]}"

    within, past = {
        "wide": (wide(MAX_NODES), wide(MAX_NODES + 1)),
        "deep": (nested(MAX_DEPTH), nested(MAX_DEPTH + 1)),
        "bottomless": (nested(2), nested(500_000)),
    }[shape]
    assert Screen(parse_tree(within)).nodes
    with pytest.raises(Failure, match="50,000 nodes or 200 levels"):
        Screen(parse_tree(past))


@pytest.mark.parametrize(
    "name", ["home-screen-ko", "settings-camera-ko", "settings-root-ko", "settings-en-trimmed"]
)
def test_a_recorded_tree_loses_no_label(name):
    raw = recorded(f"simulator/axe-describe-{name}.json").read_bytes()
    text = listing.render(Refs().assign(Screen(parse_tree(raw))))
    pending = list(json.loads(raw)[0]["children"])
    for node in filter(None, pending):
        pending += node.get("children") or []
        assert (node.get("AXLabel") or "") in text
        assert (node.get("AXValue") or "") in text


def test_an_exact_label_wins_and_lookalikes_come_second():
    labels = ["Don’t Allow", "Don't Allow", unicodedata.normalize("NFD", "지도"), "9:41\u202fAM"]
    screen = show(Refs(), *([("button", label, "")] for label in labels))
    for asked, found in [("Don’t Allow", 0), ("Don't Allow", 1), ("지도", 2), (" 9:41 AM", 3)]:
        assert matching.resolve(screen, Selector(label=asked)).label == labels[found]
    for near in ("don't allow", "Don't"):
        assert not matching.matches(screen, Selector(label=near))


@pytest.mark.parametrize(
    ("selector", "target"),
    [
        (' #a "b" c ', Selector(id='a "b" c')),
        ('Button  "Say \\"hi\\""[2]', Selector(role="Button", label='Say "hi"', index=2)),
        ('""', Selector(label="")),
        ("Save", Selector(role="Save")),
        ("#row[1]", Selector(id="row", index=1)),
        ("switch =1 #grid", Selector(role="switch", value="1", id="grid")),
        ('button ~"a b"', Selector(role="button", contains="a b")),
        ("tab[1/3]", Selector(role="tab", index=1, count=3)),
        *((bad, None) for bad in ["", "#", 'Button"Save"', "'Save'", "Save As", '"\\x"', "[1]"]),
    ],
)
def test_selectors(selector, target):
    if target:
        assert parse_selector(selector) == target
    else:
        with pytest.raises(Failure):
            parse_selector(selector)


texts = st.text(st.sampled_from("-#;$('\"\\ \n=[]0aé"), min_size=1, max_size=8)
targets = st.builds(Selector, id=texts) | st.builds(Selector, label=texts)
targets |= st.builds(Selector, contains=texts)
targets |= st.builds(Selector, label=texts, id=texts, role=st.just("cell"), index=st.integers(0, 9))
chords = st.builds(Chord, st.integers(0, 255), st.sampled_from([(), (227,), (224, 225)]))


@given(
    st.builds(c.Tap, targets | st.just(Point(1.5, 2)), st.integers(1, 2))
    | st.builds(
        c.Type, texts, st.none() | targets, st.booleans(), st.from_type(c.TypingMethod | None)
    )
    | st.builds(c.SetValue, targets, texts)
    | st.builds(c.Scroll, st.just("up"), targets)
    | st.builds(c.Touch, st.just("drag"), targets, st.just(Point(3, 4)))
    | st.builds(c.Keys, st.tuples(chords, chords))
    | st.builds(c.AnswerAlert, texts)
    | st.builds(c.Wait, targets, st.booleans(), st.none(), st.sampled_from([0, 3]))
)
@settings(max_examples=400)
def test_an_exported_step_parses_back_to_its_command(command):
    assert parse_steps([as_step(command)])[0].command == command


def test_the_steps_of_axe_are_taken_as_they_are():
    steps = {
        "tap --label=-x --element-type Button --pre-delay 0.5 # why": c.Tap(
            Selector(label="-x", role="Button")
        ),
        "type a#b": c.Type("a#b"),
        "key 4": c.Keys((Chord(4),)),
        "key-sequence --keycodes 11,8": c.Keys((Chord(11), Chord(8))),
        "key-combo --modifiers 227 --key 4": c.Keys((Chord(4, (227,)),)),
        "touch -x 1 -y 2 --down --up --delay 1": c.Touch("hold", Point(1, 2), hold=1),
        "gesture scroll-up --screen-width 402": c.Gesture("scroll-up"),
        "swipe --start-x 1 --start-y 2 --end-x 3 --end-y 4": c.Swipe(Point(1, 2), Point(3, 4)),
        "button home": c.Button("home"),
        "sleep 0.5": c.Sleep(0.5),
    }
    assert [step.command for step in parse_steps(list(steps))] == list(steps.values())


def test_pages_with_one_title_share_no_ref():
    def delete_button(name, back="People"):
        rows = [("button", back, "BackButton")], [("text", name, "who")], [("button", "Delete", "")]
        return show(refs, *rows, title="Person").elements[-1].ref

    refs = Refs()
    first = delete_button("Ann")
    show(refs, [("cell", "Ann", "")], title="People")
    second = delete_button("Bob")
    pushed = delete_button("Cy", back="Person")
    refs.leave_page()
    linked = delete_button("Di", back="Person")
    assert len({first, second, pushed, linked}) == 4
    assert delete_button("Ann") == first
    assert delete_button("Ann, edited") == first
