"""The command line. A command's module is imported only when it runs."""

import gc
import os
import sys
from typing import Literal

from cyclopts import App, CycloptsError

from sim_mcp.base.errors import Failure
from sim_mcp.base.version import NAME, version_info

EXIT_CODES = {"usage": 2, "needs_force": 2, "no_plist": 2, "port_taken": 10, "already_running": 11}

# The summaries stand here so that `--help` imports none of the commands.
COMMANDS = {
    "build": ("build:build", "Build an app for the simulator, and print its path."),
    "call": ("call:app", "Call a tool of the running daemon."),
    "demo": ("demo:demo", "Watch five agents share two simulators on a virtual Mac."),
    "device": ("device:app", "Set up a phone's runner, and report on it."),
    "doctor": ("doctor:doctor", "Check the installation, and print the fix for each fault."),
    "fleet": ("fleet:app", "Share simulators among several machines."),
    "flow": ("flow:app", "Check and run saved flows, in Maestro's format."),
    "harness": ("harness:harness", "Write out a harness to build into your own app."),
    "install": ("install:install", "Register the daemon with your MCP clients."),
    "launchd": ("launchd:app", "Keep the daemon running, from login on."),
    "logs": ("logs:logs", "Print the end of the daemon's log."),
    "open": ("open:open_page", "Open the daemon's live page, signed in."),
    "prune": ("prune:prune", "Delete the idle simulators that the daemon created."),
    "report": ("report:report", "Write what happened in a lease as HTML and Markdown."),
    "selftest": ("selftest:selftest", "Try the tools on a simulator made for the purpose."),
    "serve": ("serve:serve", "Run the daemon in the foreground."),
    "status": ("status:status", "Show who holds what, who waits, and what is wrong."),
    "stdio": ("stdio:stdio", "Bridge a stdio-only client to the daemon."),
    "test": ("build:test", "Build a worktree, and run its tests on simulators of the pool."),
    "tree": ("status:tree", "Show the daemon's actors, with their jobs and processes."),
}

app = App(
    name=NAME,
    help="Share one Mac's iOS simulators among many coding agents, over MCP.",
    version=lambda: version_info()["version"],
)
for name, (target, summary) in COMMANDS.items():
    app.command(f"sim_mcp.cli.{target}", name=name, help=summary)


@app.command
def completion(shell: Literal["zsh", "bash", "fish"], /) -> None:
    """Print the completion script for a shell."""
    print(app.generate_completion(shell=shell))


@app.command
def version() -> None:
    """Print the version."""
    print(version_info()["version"])


def main() -> None:
    try:
        _run()
    except* KeyboardInterrupt:
        # From inside a nursery it arrives in a group, which cyclopts does not look into.
        sys.exit(130)
    finally:
        # The collection at exit would take a third as long as the imports did.
        gc.freeze()


def _run() -> None:
    try:
        app(exit_on_error=False)
    except CycloptsError:
        sys.exit(EXIT_CODES["usage"])
    except Failure as failure:
        print(f"{NAME}: {failure}", file=sys.stderr)
        sys.exit(EXIT_CODES.get(failure.code, 1))
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        sys.exit(f"{NAME}: {error}")
