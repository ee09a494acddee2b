"""The sample app: a login form, a long list, controls that are hard to drive, and `shapes`."""

from __future__ import annotations

from .. import files, plugins
from ..ui.app import App
from ..ui.node import Node, ignore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..ui.node import Handler, Point
    from ..ui.page import Page


class Sample(App):
    info = {  # noqa: RUF012
        "CFBundleIdentifier": "com.example.Sample",
        "CFBundleExecutable": "Sample",
        "CFBundleDisplayName": "Sample",
        "CFBundleURLTypes": [{"CFBundleURLSchemes": ["sample"]}],
    }
    first_screen = "login"
    inset = True

    def start(self) -> None:
        super().start()
        rows = self.argument("-rows") or ""
        self.state |= {
            "rows": int(rows) if rows.isdecimal() else 50,
            "row": 1,
            "fields": {"email": "", "password": "", "notes": ""},
            "switches": {"notifications": False},
            "counts": {},
            "last": "nothing",
            "volume": 0.5,
            "tab": "Home",
            "card": [0, 0],
        }
        # One that was built from the sample project has the title that its source gives.
        bundle = self.device.data["apps"][self.bundle_id].get("Path")
        if files.exists(title := f"{bundle}/Title.txt"):
            self.state["title"] = files.read_text(title)
        self._go(self.argument("-screen"))

    def open_url(self, url: str) -> None:
        super().open_url(url)
        self._go(url.partition("://")[2].partition("?")[0])

    def _go(self, screen: str | None) -> None:
        if screen in ("login", "welcome"):
            self.show(screen)
        elif screen in ("list", "controls"):
            self.show("welcome")
            self.push(screen)
        elif shape := plugins.find("shapes", screen or ""):
            self.show("welcome")
            self.push(str(screen))
            if hasattr(shape, "start"):
                shape.start(self)

    def fill(self, page: Page) -> None:
        if hasattr(self, f"screen_{self.state['screen']}"):
            super().fill(page)
        else:
            plugins.load("shapes", self.state["screen"]).fill(self, page)

    def set_text(self, field: str, text: str) -> None:
        super().set_text(field, text)
        if edited := getattr(plugins.find("shapes", self.state["screen"]), "edited", None):
            edited(self, field)

    def shaken(self) -> None:
        self.counter("shake")((0, 0), (0, 0))

    def submit(self) -> None:
        if self.state["focus"] == "email":
            self.focus("password")
        elif self.state["focus"] == "password" and self._form_is_filled:
            self._log_in()
        else:
            super().submit()

    def answer(self, title: str, button: str) -> None:
        super().answer(title, button)
        if button == "Delete":
            self._log_out()

    def screen_login(self, page: Page) -> None:
        page.title(self.state.get("title", "Sign in"))
        self._corner_button(page)
        page.field("email", "Email")
        page.field("password", "Password", "AXSecureTextField")
        page.button("Log in", "login", enabled=self._form_is_filled, tap=self._log_in)
        # Low enough for the keyboard to cover it.
        page.slot(max(0, page.height - page.bar_height - 330))
        page.button("Forgot password?", "forgot", tap=self._forgot).style = "link"

    def screen_welcome(self, page: Page) -> None:
        page.title("Welcome")
        self._corner_button(page)
        page.text(self.state["fields"]["email"] or "guest@example.com", "account")
        page.switch("Notifications", "notifications")
        page.button("Show list", "list", tap=self.pusher("list"))
        page.button("Controls", "controls", tap=self.pusher("controls"))
        page.button("Delete account", "delete-account", tap=self._confirm_deletion)
        page.button("Log out", "logout", tap=self._log_out)

    def screen_list(self, page: Page) -> None:
        def opener(number: int) -> Handler:
            def tap(*_: Point) -> None:
                self.state["row"] = number
                self.push("detail")

            return tap

        page.title("List")
        for number in range(1, self.state["rows"] + 1):
            page.row(f"Row {number}", f"row-{number}", opener(number))

    def screen_detail(self, page: Page) -> None:
        page.title("Detail")
        page.text(f"This is row {self.state['row']}", "detail")

    def screen_controls(self, page: Page) -> None:
        page.title("Controls")
        self.status(page)
        page.text(f"Tab: {self.state['tab']}", "tab")
        page.field("notes", "Notes")
        x, y, width, height = frame = page.slot(46)
        inner = (x + 1, y + 1, width - 2, height - 2)
        save = Node("Button", inner, "Save", id="save", tap=self.counter("save"))
        page.add(Node("Group", frame, "Save", id="save", children=[save]))
        page.slider("Volume", "volume")
        page.button("Double tap me", "double-tap", double_tap=self.counter("double-tap"))
        page.button("Hold me", "long-press", long_press=self.counter("long-press"))
        page.button("Do nothing", "inert", tap=ignore)
        page.button("Log an error", "log-error", tap=lambda *_: self.log("Sync failed", "error"))
        page.button("Crash", "crash", tap=lambda *_: self.crash("Fatal error: Index out of range"))
        x, y, _, height = page.slot(60)
        across, down = self.state["card"]
        card = (x + across, y + down, 100, height)
        page.add(Node("Button", card, "Drag me", id="card", swipe=self._drag_card))
        page.tab_bar("Home", "Search", "Profile")

    # For its screens

    def status(self, page: Page, *, in_bar: bool = False) -> None:
        """A text that shows the last thing done."""
        text = f"Last: {self.state['last']}"
        if in_bar:
            frame = (page.width - 156, page.corner[1] + 12, 150, 20)
            page.bar.append(Node("StaticText", frame, text, id="status", style="caption"))
        else:
            page.text(text, "status")

    def rows(self, label: str, id: str, count: int) -> list[tuple[str, str, Handler]]:
        """Numbered rows for a pane, which count their taps."""
        numbers = range(1, count + 1)
        return [(f"{label} {n}", f"{id}-{n}", self.counter(f"{id}-{n}")) for n in numbers]

    def counter(self, name: str) -> Handler:
        def count(*_: Point) -> None:
            counts = self.state["counts"]
            counts[name] = counts.get(name, 0) + 1
            self.state["last"] = f"{name} {counts[name]}"

        return count

    def _corner_button(self, page: Page) -> None:
        if page.landscape:
            menu = Node("Button", page.corner, "Menu", id="corner", tap=self.counter("corner"))
            page.bar.append(menu)
            if count := self.state["counts"].get("corner"):
                menu.value = str(count)

    def _drag_card(self, start: Point, end: Point) -> None:
        across, down = self.state["card"]
        self.state["card"] = [across + end[0] - start[0], down + end[1] - start[1]]
        self.counter("card")(start, end)

    @property
    def _form_is_filled(self) -> bool:
        return bool(self.state["fields"]["email"] and self.state["fields"]["password"])

    def _log_in(self, *_: Point) -> None:
        if self.state["fields"]["password"] == "wrong":
            self.log("Login refused", "error")
            self.alert("Wrong password", "Check it and try again.", "OK")
        else:
            self.log("Logged in")
            self.show("welcome")

    def _log_out(self, *_: Point) -> None:
        self.state["fields"] |= {"email": "", "password": ""}
        self.show("login")

    def _forgot(self, *_: Point) -> None:
        self.alert("Reset link sent", "Look in your inbox.", "OK")

    def _confirm_deletion(self, *_: Point) -> None:
        self.alert("Delete account?", "This cannot be undone.", "Cancel", "Delete")


APP = Sample
