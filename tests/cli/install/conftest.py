import os
from contextlib import suppress

import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.cli import EXIT_CODES, app
from sim_mcp.cli.install import files as client_files

OWNERS_OF_VARIABLES = {"SIM", "XDG", "CLAUDE", "CODEX", "GEMINI", "COPILOT", "OPENCODE", "VSCODE"}


class User:
    """Somebody with an empty home folder, at a shell."""

    def __init__(self, home, capsys):
        self.home, self._capsys = home, capsys

    def install(self, *words, code=0):
        """Returns all that `sim-mcp install --client WORDS` printed."""
        try:
            exited = app(["install", "--client", *words], result_action="return_value") or 0
        except Failure as failure:
            print(failure)
            exited = EXIT_CODES.get(failure.code, 1)
        output = "".join(self._capsys.readouterr())
        assert exited == code, output
        return output

    def write(self, name, content, mode=0o644):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        return path

    @property
    def token(self):
        return (self.home / ".sim-mcp/token").read_text().strip()

    @property
    def files(self):
        found = {}
        for path in self.home.rglob("*"):
            with suppress(IsADirectoryError):
                found[str(path.relative_to(self.home))] = path.read_bytes()
        return found


@pytest.fixture
def user(tmp_path, monkeypatch, capsys):
    home = tmp_path / "Zoë's home"
    home.mkdir()
    for name in list(os.environ):
        if name.partition("_")[0] in OWNERS_OF_VARIABLES:
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(home / "bin"))
    monkeypatch.setattr(client_files, "APPLICATIONS", tmp_path / "Applications")
    monkeypatch.setattr(client_files, "MANAGED_SETTINGS", home / "managed")
    return User(home, capsys)
