"""The daemon's settings, from the environment and the text of config.toml.

A setting's key in the file is its field's name. Its variable is that in capitals after
`SIM_MCP_`, except for those about outside programs, which have no prefix.
"""

import ipaddress
import re
import shlex
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from sim_mcp.base.errors import Code, Failure, suggestion

WEEK_MS = 7 * 24 * 3600 * 1000
Milliseconds = Annotated[int, Meta(ge=1, le=WEEK_MS)]
Port = Annotated[int, Meta(ge=0, le=65535)]
Url = Annotated[str, Meta(pattern=r"\Ahttps?://[^\s/?#@]+(/[^\s?#]*)?\Z")]
SlimPolicy = Literal["created", "all", "off"]
ScreenDriverChoice = Literal["auto", "idb", "axe"]

_SWITCH = {"on": True, "yes": True, "true": True, "off": False, "no": False, "false": False}


class Settings(Struct, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: Port = 3100
    auth: bool = True
    token: str | None = None
    max_sims: Annotated[int, Meta(ge=0)] = 0
    max_created: Annotated[int, Meta(ge=0)] = 4
    memory_gb: Annotated[float, Meta(ge=0, le=1_000_000)] = 0
    idle_shutdown_ms: Annotated[int, Meta(ge=0, le=WEEK_MS)] = 1_800_000
    adopt: bool = False
    exclude: tuple[str, ...] = ()
    slim: SlimPolicy = "created"
    lease_ttl_ms: Milliseconds = 1_800_000
    sweep_ms: Milliseconds = 60_000
    exec_timeout_ms: Milliseconds = 60_000
    boot_timeout_ms: Milliseconds = 600_000
    build_timeout_ms: Milliseconds = 900_000
    test_timeout_ms: Milliseconds = 600_000
    flow_lookup_ms: Milliseconds = 17_000
    flow_condition_ms: Milliseconds = 7000
    flow_timeout_ms: Milliseconds = 3_600_000
    derived_data_gb: Annotated[float, Meta(gt=0, le=100_000)] = 40
    trust_packages: bool = False
    compilation_cache: bool = False
    screen_driver: ScreenDriverChoice = "auto"
    screenshot_dir: str | None = None
    artefact_days: Annotated[float, Meta(gt=0)] = 7
    artefact_mb: Annotated[int, Meta(ge=1)] = 2048
    record_pictures: bool = True
    host_proxy: bool = False
    lend_to: tuple[str, ...] = ()
    mac_apps: tuple[str, ...] = ()
    device_writes: bool = False
    device_id: str | None = None
    device_launch_args: tuple[str, ...] = ()
    device_team_id: Annotated[str, Meta(pattern=r"\A[A-Z0-9]{10}\Z")] | None = None
    device_wda_url: Url | None = None
    device_wda_port: Port = 0
    device_timeout_ms: Milliseconds = 120_000
    device_wda_timeout_ms: Milliseconds = 30_000
    device_runner_idle_ms: Milliseconds = 300_000
    idb_companion_bin: str | None = None
    axe_bin: str | None = None
    simslim_bin: str | None = None
    serve_sim_bin: str | None = None
    lldb_dap_bin: str | None = None
    mitmdump_bin: str | None = None
    nats_server_bin: str | None = None
    serve_sim_port_base: Port = 0
    netproxy_port_base: Port = 0

    @property
    def programs(self) -> dict[str, str]:
        """The programs that the operator named, by variable."""
        chosen = {key: getattr(self, key) for key in _TYPES if key.endswith("_bin")}
        return {variable(key): path for key, path in chosen.items() if path}

    def url(self, port: int | None = None) -> str:
        """Where a client on this machine reaches the daemon."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{port or self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


_TYPES = {field.name: field.type for field in msgspec.structs.fields(Settings)}


def variable(key: str) -> str:
    return key.upper() if key.endswith(("_bin", "_port_base")) else f"SIM_MCP_{key.upper()}"


def parse_settings(environment: Mapping[str, str], config: str, config_name: str) -> Settings:
    """The environment wins over the file. An empty variable counts as unset."""
    try:
        table = tomllib.loads(config)
    except tomllib.TOMLDecodeError as error:
        raise _bad(f"{config_name} is not valid TOML: {error}. Correct that line.") from error
    values = {}
    for key, value in table.items():
        if key not in _TYPES:
            raise _bad(f"{config_name} has an unknown key {key!r}.{_advice(key)}")
        values[key] = _convert(key, value, f"{key} in {config_name}")
    for key in _TYPES:
        if text := environment.get(variable(key), "").strip():
            values[key] = _convert(key, text, variable(key))
    return _checked(Settings(**values))


def _advice(key: str) -> str:
    if key.lower().endswith("state_file"):
        return " This file is found through SIM_MCP_STATE_FILE, so set that in the environment."
    nearest = suggestion(key.lower().removeprefix("sim_mcp_"), _TYPES)
    return nearest or f" The keys are: {', '.join(_TYPES)}."


def _convert(key: str, value: Any, source: str) -> Any:
    kind = _TYPES[key]
    if isinstance(value, str):
        if kind is bool:
            value = _SWITCH.get(value.lower(), value)
        elif get_origin(kind) is Literal:
            value = value.lower()
        elif key == "device_launch_args":
            value = _words(value, source)
        elif get_origin(kind) is tuple:
            # A comma inside brackets is part of a name: "iPad Pro (11-inch, M4)".
            parts = re.split(r",(?![^(]*\))", value)
            value = [part.strip() for part in parts if part.strip()]
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        choices = ("on", "off") if kind is bool else get_origin(kind) is Literal and get_args(kind)
        advice = f"Use one of: {', '.join(choices)}" if choices else error
        shown = "not text" if key == "token" else repr(value)
        raise _bad(f"{source} is {shown}. {advice}.") from error


def _words(text: str, source: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise _bad(f"{source} is {text!r}. {error}. Quote its words as in a shell.") from error


def _checked(settings: Settings) -> Settings:
    if not settings.auth and not settings.is_loopback:
        raise _bad(
            f"SIM_MCP_AUTH=off would let anyone who reaches {settings.host} run code as this "
            "user. Leave it on, or set SIM_MCP_HOST=127.0.0.1."
        )
    if settings.token is not None and not re.fullmatch(r"[\w.~+/=-]+", settings.token, re.ASCII):
        raise _bad("SIM_MCP_TOKEN must fit in a header. Use letters, digits and . _ ~ + / = -")
    return settings


def _bad(message: str) -> Failure:
    return Failure(Code.BAD_SETTINGS, message)
