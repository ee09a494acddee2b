"""An app that misbehaves on request: `troubled://crash`, `troubled://exit`, `troubled://error`.

It also takes `print`, and `flutter` for Flutter's kinds of error. Launched with `-at-launch crash`,
or any other of these words, it does that by itself.
"""

from __future__ import annotations

import sys

from .. import processes
from ..ui.app import App

_FLUTTER = (
    "flutter: Loading orders",
    f"flutter: ══╡ EXCEPTION CAUGHT BY WIDGETS LIBRARY ╞{'═' * 59}",
    "flutter: The following _TypeError was thrown building OrderRow(dirty):",
    "flutter: Null check operator used on a null value",
    "flutter: ",
    "flutter: When the exception was thrown, this was the stack:",
    "flutter: #0      OrderRow.build (package:shop/orders.dart:31:22)",
    "flutter: #1      StatelessElement.build (package:flutter/src/widgets/framework.dart:5687:49)",
    f"flutter: {'═' * 100}",
    "[ERROR:flutter/runtime/dart_vm_initializer.cc(40)] Unhandled Exception: Bad state: No element"
    "\n#0      List.first (dart:core-patch/growable_array.dart:348:5)"
    "\n#1      Orders.latest (package:shop/orders.dart:12:20)\n<asynchronous suspension>",
)


class Troubled(App):
    info = {  # noqa: RUF012
        "CFBundleIdentifier": "com.example.Troubled",
        "CFBundleExecutable": "Troubled",
        "CFBundleURLTypes": [{"CFBundleURLSchemes": ["troubled"]}],
    }

    def command(self, pid_file: str) -> list[str]:
        if not (trouble := self.argument("-at-launch")):
            return super().command(pid_file)
        code = f"import sys; sys.path = {sys.path!r}; from {__name__} import main; main()"
        facts = [self.device.host.folder, self.device.udid, self.bundle_id, trouble, pid_file]
        return [sys.executable, "-I", "-S", "-c", code, *facts]

    def open_url(self, url: str) -> None:
        match url.rpartition("/")[2]:
            case "crash":
                self.crash("Troubled/Store.swift:12: Fatal error: The store is missing")
            case "exit":
                self.device.terminate(self.bundle_id)
            case "error":
                self.log("[com.example.Troubled:store] The store is locked", "error")
            case "print":
                self.print("Loaded 3 orders")
                self.print("2026-10-26 20:02:59.672 Troubled[1:2] From NSLog", "stderr")
            case "flutter":
                for text in _FLUTTER:
                    self.log(f"(Flutter) {text}")


def main() -> None:
    import os

    from ..host import Host

    folder, udid, bundle_id, trouble, pid_file = sys.argv[1:]
    with Host(folder).device(udid) as device:
        app = Troubled(device, bundle_id, device.data["launches"][bundle_id])
        app.react(lambda: app.open_url(trouble))
    os.execv(sys.executable, processes.idle_command(pid_file))


APP = Troubled
