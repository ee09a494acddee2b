"""What is known of an app: from its build on disk, or from the simulator that has it."""

from msgspec import Struct


def is_apples(bundle_id: str) -> bool:
    return bundle_id.startswith("com.apple.")


class AppBundle(Struct, frozen=True, kw_only=True):
    bundle_id: str
    executable: str
    version: str | None
    build: str | None
    built_at: float
    platform: str
    """As its Info.plist spells it, such as iPhoneSimulator or iPhoneOS. Empty if it does not."""
    schemes: tuple[str, ...] = ()
    """Those of the links that it opens, in lower case."""

    @property
    def full_version(self) -> str | None:
        return " ".join(filter(None, (self.version, self.build and f"({self.build})"))) or None

    @property
    def is_for_device(self) -> bool:
        return self.platform.lower() in ("iphoneos", "appletvos", "watchos", "xros")


class InstalledApp(
    Struct,
    frozen=True,
    rename={
        "kind": "ApplicationType",
        "display_name": "CFBundleDisplayName",
        "bundle_name": "CFBundleName",
        "executable": "CFBundleExecutable",
        "build": "CFBundleVersion",
        "path": "Path",
        "groups": "GroupContainers",
    },
):
    kind: str = "User"
    display_name: str | None = None
    bundle_name: str | None = None
    executable: str | None = None
    build: str | int | float | None = None
    path: str | None = None
    groups: dict[str, str] = {}

    @property
    def name(self) -> str | None:
        return self.display_name or self.bundle_name or self.executable
