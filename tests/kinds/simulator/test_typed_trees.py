"""Typed trees of shapes that the sample app lacks, shown as they are."""

WHOLE = (0, 0, 402, 874)


def node(type, frame, label=None, *children, **more):
    sides = dict(zip(("x", "y", "width", "height"), frame, strict=True))
    return {"type": type, "frame": sides, "label": label, "traits": [], "children": children} | more


def show(sim, *views, modal=None):
    root = node("Other", WHOLE, "App", node("Application", WHOLE, None, *views))
    document = {"backend": "axbridge-exclusive", "screen": {"width": 402, "height": 874}}
    sim.rig.mac.show_tree(sim.holder.udid, document | {"modal": modal, "elements": [root]})


def table(frame, word, top, count):
    frames = [(0, top + 60 * n, 402, 60) for n in range(count)]
    rows = (
        node("Cell", f, None, node("StaticText", f, f"{word} {n}")) for n, f in enumerate(frames)
    )
    return node("Table", frame, None, *rows)


async def test_a_row_keeps_the_parts_that_its_label_does_not_repeat(sim):
    texts = [
        node("StaticText", (x, 210, 80, 30), text) for x, text in [(9, "Offline"), (200, "Off")]
    ]
    tick = node("Image", (300, 210, 30, 30), identifier="checkmark")
    show(sim, node("Cell", (0, 200, 402, 60), None, *texts, tick))
    lines = (await sim.ok("ui_describe")).text.splitlines()
    assert [line.split()[2] for line in lines] == ['"Offline"', '"Off"', "#checkmark"]


async def test_no_row_is_swiped_to_reach_a_closed_drawer(sim):
    drawer = node("Other", (402, 0, 300, 874), None, node("Button", (420, 410, 260, 44), "Help"))
    show(sim, table(WHOLE, "Mail", 100, 12), drawer)
    await sim.fails("offscreen", "ui_tap", label="Help")
    assert not sim.touched()


async def test_the_page_behind_a_sheet_is_neither_listed_nor_scrolled_to(sim):
    def page(frame, title, rows):
        done = node("Button", (326, frame[1] + 70, 60, 40), "Done")
        bar = node("NavigationBar", (0, frame[1] + 62, 402, 54), None, done, identifier=title)
        return node(
            "UITransitionView", WHOLE, None, node("UIDropShadowView", frame, None, rows, bar)
        )

    sheet = (0, 40, 402, 834)
    show(
        sim,
        page(WHOLE, "Inbox", table(WHOLE, "Mail", -140, 17)),
        page(sheet, "Draft", table(sheet, "Option", 170, 9)),
    )
    assert "Mail 5" not in (await sim.ok("ui_describe")).text
    assert "Option" in (await sim.fails("covered", "ui_tap", label="Mail 6"))["error"]
    await sim.fails("offscreen", "ui_tap", label="Mail 0")
    assert not sim.touched()
    await sim.ok("ui_tap", label="Done", observe=False)
    assert sim.rig.mac.inputs()[-1].y == 130


async def test_a_wheel_that_stays_partly_under_a_bar_is_not_tapped(sim):
    wheel = node("PickerWheel", (40, 670, 320, 216), identifier="month", value="March")
    bar = node("TabBar", (0, 791, 402, 83), None, node("Button", (0, 791, 402, 49), "Search"))
    show(sim, node("ScrollView", WHOLE, None, wheel), bar)
    await sim.fails("covered", "ui_set_value", id="month", value="August")
    assert "tap" not in {kind for kind, _ in sim.touched()}


async def test_a_view_that_no_hit_test_finds_is_not_tapped(sim):
    show(sim, node("Other", (16, 600, 370, 44), "Save draft"))
    with sim.rig.mac.inject("idb", "point", fail=(13, "found no element at (201, 622)")):
        await sim.fails("covered", "ui_tap", label="Save draft")
    assert not sim.touched()


async def test_an_alert_is_found_by_its_title_or_else_owned_up_to(sim):
    modal = {"kind": "app", "element_type": "_UIAlertControllerView", "label": "Sure?"}
    button = node("Button", (70, 440, 260, 44), "OK")
    show(sim, node("Other", (60, 300, 280, 200), "Sure?", button), modal=modal)
    assert (await sim.ok("ui_alert"))["alert"]["buttons"] == ["OK"]
    show(sim, button, modal=modal)
    assert "alert may be open" in (await sim.ok("ui_tap", label="OK"))["note"]
