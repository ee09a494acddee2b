"""The sample app as a page in real Chromium, behind the web-view harness."""

from sim_mcp.kinds.harness.screen import WebViewScreen
from tests.kinds.harness.support import lease_page
from tests.screen.stages import Stage


class PageStage(Stage):
    def __init__(self, rig, holder, page):
        super().__init__(rig, holder)
        self.page = page

    async def open(self, screen="login", rows=30):
        self.page.launch = {"screen": screen, "rows": rows}
        await self.ok("app_action", name="start")

    @property
    def app(self):
        return self.page.state

    def delay_screens(self, seconds):
        self.page.delay = seconds


async def web_view(request, serve):
    rig = await serve()
    return PageStage(rig, *await lease_page(request, rig))


STAGES = {"harness": (web_view, WebViewScreen.abilities)}
