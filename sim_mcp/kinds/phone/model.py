"""What is known of a physical iPhone or iPad, and what its owner must do when it will not serve."""

from msgspec import Struct

from sim_mcp.base.errors import Code, Failure

NO_TUNNEL = "no_tunnel"
NO_SESSION = "no_session"
NO_ALERT = "no_alert"

UNLOCK = "unlock the phone, and keep it awake (Settings > Display & Brightness > Auto-Lock)"
CONNECT = "plug the phone in and unlock it; if that fails, open Xcode > Window > Devices"
PAIR = "plug the phone in, unlock it, and tap Trust"
DEVELOPER_MODE = "turn on Settings > Privacy & Security > Developer Mode on the phone"
AUTOMATION = "turn on Settings > Developer > Enable UI Automation on the phone"
TRUST = "trust the developer in Settings > General > VPN & Device Management on the phone"
SET_UP = "run: sim-mcp device setup"
FREE_THE_PORT = "stop any other runner on the phone, or plug the phone in again"


class Phone(Struct, frozen=True, kw_only=True):
    udid: str
    identifier: str
    """CoreDevice's own."""
    name: str
    model: str
    os_version: str
    paired: bool
    tunnel: str
    """connected, disconnected (which may only be dormant) or unavailable."""
    address: str | None
    transport: str | None
    developer_mode: bool | None

    @property
    def may_answer(self) -> bool:
        return self.paired and self.tunnel != "unavailable"

    def is_called(self, word: str) -> bool:
        return word.casefold() in map(str.casefold, (self.udid, self.identifier, self.name))


class Display(Struct, frozen=True):
    pixels: tuple[int, int]
    scale: float
    posture: str | None
    """How the phone is held, such as faceUp. The app may be turned another way."""
    backlight: str | None

    @property
    def points(self) -> tuple[int, int]:
        return round(self.pixels[0] / self.scale), round(self.pixels[1] / self.scale)


def is_runner(bundle_id: str) -> bool:
    return bundle_id.endswith("WebDriverAgentRunner.xctrunner")


def needs_owner(code: str, problem: str, fix: str) -> Failure:
    return Failure(code, f"{problem} Ask the user to {fix}.", outcome="refused")


def locked() -> Failure:
    return needs_owner(Code.LOCKED, "The phone is locked.", UNLOCK)


def unplugged(cause: str = "") -> Failure:
    problem = f"The phone is unplugged, off or out of range. {cause}".strip()
    return needs_owner(Code.UNREACHABLE, problem, CONNECT)


def not_authorised() -> Failure:
    return needs_owner(Code.NOT_AUTHORISED, "The phone does not allow UI automation.", AUTOMATION)


def read_only() -> Failure:
    fix = "set SIM_MCP_DEVICE_WRITES=1 and restart the daemon"
    return needs_owner("read_only", "Phones are read-only, as each belongs to a person.", fix)
