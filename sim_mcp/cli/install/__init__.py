"""`sim-mcp install`."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from sim_mcp.base.errors import Failure, suggestion
from sim_mcp.cli.install import actions
from sim_mcp.cli.install.clients.table import CLIENTS, Client
from sim_mcp.cli.install.clients.text import Malformed
from sim_mcp.cli.install.endpoint import find_endpoint
from sim_mcp.cli.install.files import Account, ClientFile
from sim_mcp.cli.options import Flag

_CHOICES = f"Choose from {', '.join(CLIENTS)}, or all."
_CHANGED = {"installed", "updated", "removed"}


def install(
    *,
    client: Annotated[
        list[str] | None, Parameter(negative=(), consume_multiple=True, show_default=False)
    ] = None,
    dry_run: Flag = False,
    status: Flag = False,
    remove: Flag = False,
) -> None:
    """Register the daemon with your MCP clients.

    Parameters
    ----------
    client
        Any of claude-code, codex, muse, gemini, opencode, antigravity, copilot, cursor, vscode and
        claude-desktop, with commas between. `all` means those on this machine.
    dry_run
        Show what would change, and change nothing.
    status
        Say whether each client's entry is there, is up to date and will load.
    remove
        Take the entry out.
    """
    if status and remove:
        raise Failure("usage", "--status changes nothing, so it cannot go with --remove.")
    account = Account(os.environ)
    clients = _choose(client or [], account)
    act: Callable[[ClientFile], list[str]]
    if remove:
        act = partial(actions.unregister, dry_run=dry_run)
    elif status:
        act = partial(actions.report, endpoint=find_endpoint(os.environ, make_token=False))
    else:
        endpoint = find_endpoint(os.environ, make_token=not dry_run)
        act = partial(actions.register, endpoint=endpoint, dry_run=dry_run)

    outcomes: dict[str, list[str]] = {}
    for file in (file for each in clients for file in account.files(each)):
        outcome, *details = _attempt(act, file)
        outcomes.setdefault(outcome, []).append(file.client.name)
        print(f"{file.client.name:<16}{outcome:<19}{_shorten(file.path, account.home)}")
        for line in details:
            print(f"    {line}")
    if not status and _CHANGED & outcomes.keys():
        print("Restart any of these clients that is running.")
    if failed := outcomes.get("failed"):
        raise Failure("not_edited", f"Left as it was: {', '.join(dict.fromkeys(failed))}.")


def _choose(words: list[str], account: Account) -> list[Client]:
    names = " ".join(words).lower().replace(",", " ").split()
    if not names:
        raise Failure("usage", f"Name the clients with --client. {_CHOICES}")
    if unknown := [name for name in names if name not in (*CLIENTS, "all")]:
        advice = f"{suggestion(unknown[0], CLIENTS)} {_CHOICES}"
        raise Failure("usage", f"Unsupported client(s): {', '.join(unknown)}.{advice}")
    chosen = [
        client
        for client in CLIENTS.values()
        if client.name in names or ("all" in names and account.has(client))
    ]
    if not chosen:
        print(f"No client was found on this machine. Name one: {', '.join(CLIENTS)}.")
    return chosen


def _attempt(act: Callable[[ClientFile], list[str]], file: ClientFile) -> list[str]:
    # One client's trouble does not keep the others from being set up.
    try:
        return act(file)
    except Malformed as fault:
        return ["failed", f"{file.path} {fault}. Correct that, then try again."]
    except Failure as failure:
        return ["failed", str(failure)]
    except OSError as error:
        return ["failed", f"{file.path}: {error.strerror}. Check the file and its folder."]


def _shorten(path: Path, home: Path) -> Path:
    return "~" / path.relative_to(home) if path.is_relative_to(home) else path
