"""Writing flows for the sample app, and running them."""

from textwrap import dedent

from PIL import Image

from sim_mcp.virtual import SAMPLE_BUNDLE_ID

SHORT_WAITS = {"SIM_MCP_FLOW_CONDITION_MS": 200}
TO_THE_END = {"wait_sec": 600}


def write(path, commands, header="", app=SAMPLE_BUNDLE_ID):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"appId: {app}\n{dedent(header)}\n---\n{dedent(commands).strip()}\n")
    return str(path)


def picture(path):
    with Image.open(path) as image:
        return image.convert("RGB")


def launch(screen, **arguments):
    """The command that opens a screen of the sample app."""
    words = ", ".join(f"{key}: {value}" for key, value in {"screen": screen, **arguments}.items())
    return f"- launchApp: {{arguments: {{{words}}}}}"


class Runner:
    """Runs flows on one holder's lease. A flow's first command is on line 4."""

    def __init__(self, holder, folder):
        self.holder = holder
        self.file = folder / "flows" / "flow.yaml"

    async def run(self, commands, header="", app=SAMPLE_BUNDLE_ID, **arguments):
        path = write(self.file, commands, header, app)
        return await self.holder.call("flow_run", path=path, **TO_THE_END, **arguments)

    async def passes(self, commands, *args, **arguments):
        reply = await self.run(commands, *args, **arguments)
        assert reply["ok"], (reply, reply.text)
        return reply

    async def fails(self, code, commands, *args, **arguments):
        """Returns the first failure."""
        reply = await self.run(commands, *args, **arguments)
        assert reply.get("code") == "flows_failed", reply
        assert reply["failures"][0]["code"] == code, (reply, reply.text)
        return reply["failures"][0] | {"screen": reply.text}


async def on_an_iphone(rig, folder):
    holder = await rig.acquire()
    rig.mac.install(holder.udid)
    return Runner(holder, folder)
