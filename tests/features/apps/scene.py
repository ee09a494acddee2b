from sim_mcp.virtual import crash_reports
from sim_mcp.virtual.ui.app import App

TROUBLED = "com.example.Troubled"


class Scene:
    """A lease with the troubled app installed, and ways to make that app act."""

    def __init__(self, rig, holder):
        self.rig, self.mac, self.holder, self.udid = rig, rig.mac, holder, holder.udid
        self.ok, self.fails = holder.ok, holder.fails
        self.reports = crash_reports.folder(self.mac.host)

    @classmethod
    async def set_up(cls, rig, **request):
        scene = cls(rig, await rig.acquire(**request))
        await scene.ok("app_install", app_path=str(rig.mac.bundle("troubled")))
        return scene

    async def launch(self, *args):
        return await self.ok("app_launch", bundle_id=TROUBLED, args=list(args))

    async def act(self, what="nothing"):
        return await self.ok("app_open_url", url=f"troubled://{what}")

    def configure(self, **settings):
        with self.mac.host.device(self.udid) as device:
            device.data |= settings

    def app(self, bundle_id=TROUBLED):
        device = self.mac.host.device(self.udid)
        return App(device, bundle_id, device.data["launches"][bundle_id])

    def crash_unprovoked(self):
        with self.mac.host.device(self.udid) as device:
            app = App(device, TROUBLED, device.data["launches"][TROUBLED])
            app.react(lambda: app.crash("Fatal error: A timer fired"))

    def deliver_reports(self):
        crash_reports.deliver(self.mac.host.device(self.udid))
