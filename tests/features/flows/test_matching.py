import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.features.flows.model import patterns
from sim_mcp.features.flows.model.matching import matches
from sim_mcp.features.flows.model.permissions import answer_for, read_permissions
from sim_mcp.features.flows.model.steps import Selector
from sim_mcp.features.flows.model.variants import parse_variant
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.screen import Screen


def node(id, x, y, label="", *children, role="text", size=(100, 20), **more):
    return Element(role, label, id=id, frame=Rect(x, y, *size), children=children, **more)


def screen_of(*nodes):
    return Screen(Tree(Element("app", "Shop", frame=Rect(0, 0, 400, 800), children=nodes)))


SHOP = screen_of(
    node("late", 0, 500, "Add"),
    node(
        "card",
        0,
        100,
        "",
        node("row", 0, 100, "Tea", node("title", 10, 110, "Tea"), role="cell"),
        node("app:id/buy", 200, 100, "Add", role="button", enabled=False),
        role="group",
        size=(400, 200),
    ),
    node("first", 0, 50, "add", size=(30, 30)),
    node("wifi", 0, 400, "Wi-Fi", role="switch", value="1"),
    node("search", 200, 400, role="textfield", placeholder="Find", value="te", focused=True),
    node("sliver", 0, 799, "Away"),
    node("edge", 0, 797, "Edge"),
    node("behind", 0, 600, "Behind", hidden=True),
)
TEA = Selector(text="Tea")


@pytest.mark.parametrize(
    ("selector", "ids"),
    [
        (Selector(text="ADD"), "late app:id/buy first"),
        (Selector(text="Ad"), ""),
        (Selector(text="Shop|Away|Behind|Edge"), "edge"),
        (TEA, "title"),
        (Selector(text="Find", focused=True), "search"),
        (Selector(id="BUY"), "app:id/buy"),
        (Selector(text="Add", enabled=False), "app:id/buy"),
        (Selector(checked=True), "wifi"),
        (Selector(text="Add", index="0"), "first"),
        (Selector(text="Add", index="-1"), "late"),
        (Selector(text="Add", index="3"), ""),
        (Selector(traits=("square",)), "first"),
        (Selector(width=395, height=200, tolerance=5), "card"),
        (Selector(text="Add", below=TEA), "late"),
        (Selector(text="Add", above=TEA, right_of=TEA), "app:id/buy"),
        (Selector(text="Add", left_of=Selector(text="Absent")), ""),
        (Selector(text="Add", child_of=Selector(id="card")), "app:id/buy"),
        (Selector(contains_child=TEA), "row"),
        (Selector(contains_descendants=(TEA, Selector(id="buy"))), "card"),
    ],
)
def test_selectors_choose_what_maestros_do(selector, ids):
    assert [each.id for each in matches(SHOP, selector)] == ids.split()


@pytest.mark.parametrize(
    ("pattern", "label", "is_match"),
    [
        ("+ Add", "+ add", True),
        ("Price (USD)", "Price (USD)", True),
        ("Total: $41.20", "Total: $41.20", True),
        ("Orders 3 waiting", "Orders\n3 waiting", True),
        (".*waiting", "Orders\n3 waiting", True),
        (r"\Q1+1\E = \d", "1+1 = 2", True),
        (r"\p{L}+", "Größe", True),
        (r"(?<n>\w)\k<n>\x{21}", "aa!", True),
        ("[a-z&&[^b]]+", "abc", False),
        ("Save{e<=1}", "Sane", False),
        ("ÉTÉ", "été", True),
    ],
)
def test_text_is_a_java_pattern_or_else_itself(pattern, label, is_match):
    assert bool(matches(screen_of(node("x", 0, 0, label)), Selector(text=pattern))) == is_match


@pytest.mark.parametrize("pattern", [r"(a|aa)+\1\1b", "((a{1000}){1000}){1000}"])
def test_a_pattern_that_would_never_finish_is_given_up(pattern, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)
    with pytest.raises(Failure, match=r"backtracks|comes to over"):
        matches(screen_of(node("x", 0, 0, "a" * 80 + "!b")), Selector(text=pattern))


def test_a_prompt_that_simctl_cannot_prevent_is_answered_as_the_flow_decided():
    buttons = [node("", 0, 300 + 30 * n, x, role="button") for n, x in enumerate(["No", "Allow"])]
    title = "“Shop” Would Like to Send You Notifications"
    screen = screen_of(node("", 0, 200, title, *buttons, role="alert", size=(300, 300)))
    for element in screen.elements:
        element.ref = f"e{element.index}"

    def answer(**given):
        return answer_for(screen, read_permissions(given).answers)

    assert answer(all="allow").button == "Allow"
    assert answer(notifications="deny", all="allow").verdict == "dismiss"
    assert answer(all="allow", notifications="unset") is answer(camera="allow") is None
    services = read_permissions(
        {"location": "always", "all": "deny", "bluetooth": "allow"}
    ).services
    assert list(services.items()) == [("all", "revoke"), ("location-always", "grant")]


def test_variants_combine_and_a_wrong_one_gets_the_nearest():
    assert parse_variant("PT_br + Dark") == parse_variant("dark+pt-BR")
    with pytest.raises(Failure, match="Did you mean large-text"):
        parse_variant("largetext")
    with pytest.raises(Failure, match="twice"):
        parse_variant("de+fr")
