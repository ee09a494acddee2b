"""`networksetup`: pointing the Mac's web proxies at the daemon, and back.

Every change is in the journal, with its undoing, before it is made.
"""

from collections.abc import Sequence

import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Completed, Runner
from sim_mcp.host.sidecar.journal import HostChange, Journal, succeeded

NETWORKSETUP = Program("networksetup", "add /usr/sbin to the daemon's PATH")
SUDO = Program("sudo", "add /usr/bin to the daemon's PATH")
CALL_SECONDS = 10

_KINDS = ("webproxy", "securewebproxy")
_OBSTACLES = (
    ("webproxy", "Enabled: Yes", "a web proxy"),
    ("securewebproxy", "Enabled: Yes", "a secure web proxy"),
    # Its password cannot be read, and so could not be put back.
    ("webproxy", "Authenticated Proxy Enabled: 1", "a proxy password"),
    ("securewebproxy", "Authenticated Proxy Enabled: 1", "a proxy password"),
    ("socksfirewallproxy", "Enabled: Yes", "a SOCKS proxy"),
    ("autoproxyurl", "Enabled: Yes", "automatic proxy configuration"),
    ("proxyautodiscovery", "Auto Proxy Discovery: On", "proxy auto-discovery"),
)

Readings = dict[str, list[str]]


class Networksetup:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def _journal(self) -> Journal:
        return self._runner.journal

    async def point_at(self, port: int) -> None:
        """Point the Mac at a port. After a failure, `restore` undoes the part that was done."""
        await self.restore()
        for service, readings in (await self._usable_services()).items():
            for kind in _KINDS:
                self._note(self._change(service, kind, readings[kind], port))
                await self._set([f"-set{kind}", service, "127.0.0.1", str(port)])

    async def restore(self) -> None:
        """Put back each setting that is still ours. One that fails stays in the journal."""
        failures = []
        for change in self._journal.host_changes:
            try:
                await self._undo(change)
            except Failure as failure:
                failures.append(failure)
        if failures:
            message = f"The Mac's proxy settings are not all restored. {failures[0]}"
            raise Failure("host_proxy_failed", message, outcome="unknown")

    async def _undo(self, change: HostChange) -> None:
        current = await self._run(*change.probe)
        if not _succeeded(current):
            if change.probe[1] in (await self._run("-listallnetworkservices")).text:
                raise Failure("host_proxy_failed", f"networksetup said: {current.complaint}")
        elif change.is_ours(current.text):
            # Half way through, the setting no longer looks like ours, yet must be finished.
            self._journal.amend(replace(change, ours=()))
            try:
                for args in change.undo:
                    await self._set(args)
            except Failure:
                self._journal.amend(change)
                raise
        self._journal.undone(change)

    def _change(self, service: str, kind: str, former: list[str], port: int) -> HostChange:
        fields = {name: value.strip() for name, _, value in (n.partition(":") for n in former)}
        # Setting a server turns the proxy on, so the state goes last.
        undo: list[tuple[str, ...]] = [(f"-set{kind}state", service, "off")]
        if fields.get("Server"):
            undo.insert(0, (f"-set{kind}", service, fields["Server"], fields.get("Port", "0")))
        return HostChange(
            program=self._runner.find(NETWORKSETUP),
            sudo=self._runner.find(SUDO) if self._runner.has(SUDO) else None,
            probe=(f"-get{kind}", service),
            ours=("Server: 127.0.0.1", f"Port: {port}"),
            undo=tuple(undo),
        )

    def _note(self, change: HostChange) -> None:
        try:
            self._journal.changing(change)
        except OSError as error:
            message = f"The daemon cannot write its journal: {error.strerror}. Free some space."
            raise Failure("storage", message, outcome="refused") from error

    async def _usable_services(self) -> dict[str, Readings]:
        listing = await self._run("-listallnetworkservices")
        names = [name for name in listing.text.splitlines()[1:] if name and name[0] != "*"]
        services = {name: found for name in names if (found := await self._read(name))}
        for name, readings in services.items():
            for kind, line, what in _OBSTACLES:
                if line in readings[kind]:
                    message = (
                        f'The network service "{name}" has {what}, which the daemon will not '
                        'override. Use scope "app", or ask the user to turn that off.'
                    )
                    raise Failure("host_proxy_conflict", message, outcome="refused")
        if not services:
            message = 'The Mac has no enabled network service to put a proxy on. Use scope "app".'
            raise Failure("host_proxy_failed", message, outcome="refused")
        return services

    async def _read(self, service: str) -> Readings | None:
        """One service's proxy settings, or None if they cannot be read."""
        readings: Readings = {}
        for kind in dict.fromkeys(kind for kind, _, _ in _OBSTACLES):
            done = await self._run(f"-get{kind}", service)
            if not _succeeded(done):
                return None
            readings[kind] = [line.strip() for line in done.text.splitlines()]
        return readings

    async def _set(self, args: Sequence[str]) -> None:
        # A call that was cut off might still take effect, after its undoing.
        with trio.CancelScope(shield=True):
            if _succeeded(done := await self._run(*args)):
                return
            path = self._runner.find(NETWORKSETUP)
            if self._runner.has(SUDO) and _succeeded(
                await self._runner.run(SUDO, "-n", path, *args, timeout=CALL_SECONDS)
            ):
                return
        verbs = ", ".join(f"-set{kind}{end}" for kind in _KINDS for end in ("", "state"))
        message = (
            f"`networksetup {args[0]}` failed: {done.complaint.rstrip('.')}. The daemon's user "
            f"must be an administrator, or have sudo without a password for {path} {verbs}."
        )
        raise Failure("host_proxy_failed", message, outcome="refused")

    async def _run(self, *args: str) -> Completed:
        return await self._runner.run(NETWORKSETUP, *args, timeout=CALL_SECONDS)


def _succeeded(done: Completed) -> bool:
    return succeeded(done.status, done.text + done.stderr)
