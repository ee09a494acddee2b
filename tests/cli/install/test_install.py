import json
import os
import subprocess
import sys
import tomllib

import pytest

from sim_mcp.cli.install import files
from sim_mcp.host.home import Home
from sim_mcp.host.launchd.agent import LaunchAgent
from sim_mcp.host.launchd.plist import Plist

URL = "http://127.0.0.1:3100/mcp"
DESKTOP = "Library/Application Support/Claude/claude_desktop_config.json"
EVERY = "claude-code,codex,muse,gemini,opencode,antigravity,copilot,cursor,vscode,claude-desktop"
SUPPORT = "Library/Application Support" if sys.platform == "darwin" else ".config"
VSCODE = f"{SUPPORT}/Code/User"
OPENCODE = ".config/opencode/opencode.json"
GEMINI = ".gemini/settings.json"
OTHER = '{\n  "mcpServers": {\n    "other": {"env": {"KEY": "their-secret"}}\n  }\n}\n'


def entry(path, section="mcpServers"):
    return json.loads(path.read_bytes())[section]["apple-debug"]


def mode(path):
    return path.stat().st_mode & 0o777


def test_each_client_gets_its_own_form_of_entry(user):
    output = user.install(EVERY)
    assert user.token not in output
    headers = {"headers": {"Authorization": f"Bearer {user.token}"}}
    signed = f"{URL}?token={user.token}"
    expected = {
        ".claude.json": {"type": "http", "url": URL, **headers},
        GEMINI: {"type": "http", "url": URL, **headers},
        ".copilot/mcp-config.json": {"type": "http", "url": URL, "tools": ["*"], **headers},
        ".gemini/config/mcp_config.json": {"serverUrl": f"{URL}?tools=core", **headers},
        ".config/muse/settings.json": {
            "type": "streamable-http",
            "url": signed,
            "mode": "optional",
        },
        ".cursor/mcp.json": {"url": URL, **headers},
        DESKTOP: {"command": sys.executable, "args": ["-P", "-m", "sim_mcp.cli", "stdio"]},
    }
    vscode = entry(user.home / VSCODE / "mcp.json", "servers")
    assert vscode == {"type": "stdio", **expected[DESKTOP]}
    assert {name: entry(user.home / name) for name in expected} == expected
    opencode = entry(user.home / ".config/opencode/opencode.jsonc", "mcp")
    assert opencode == {"type": "remote", "url": URL, "oauth": False, **headers}
    codex = tomllib.loads((user.home / ".codex/config.toml").read_text())
    assert codex == {"mcp_servers": {"apple-debug": {"url": signed}}}
    assert json.loads(user.files[".config/muse/settings.json"])["schema_version"] == 1
    assert {mode(user.home / name) for name in user.files} == {0o600}


def test_a_second_run_changes_nothing_and_removal_takes_the_files_that_we_made(user, monkeypatch):
    user.install(EVERY)
    before = user.files
    assert user.install(EVERY).count("already installed") == 10
    assert user.files == before
    monkeypatch.setenv("SIM_MCP_PORT", "4000")
    assert user.install(EVERY).count("updated") == 8
    assert user.install(EVERY, "--remove").count("removed") == 10
    assert list(user.files) == [".sim-mcp/token"]
    assert user.install(EVERY, "--remove").count("not installed") == 10


def test_all_means_the_clients_that_are_here(user):
    assert "No client was found" in user.install("all")
    user.write("bin/codex", "", 0o755)
    (user.home / ".gemini/antigravity").mkdir(parents=True)
    (user.home / "Applications/Claude.app").mkdir(parents=True)
    (user.home / "Applications/Cursor.app").mkdir()
    user.install("all")
    made = {
        ".cursor/mcp.json",
        ".codex/config.toml",
        ".gemini/antigravity/mcp_config.json",
        DESKTOP,
    }
    assert user.files.keys() - {"bin/codex", ".sim-mcp/token"} == made


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["codex,gemeni"], "Unsupported client(s): gemeni. Did you mean gemini?"),
        ([","], "Name the clients"),
        (["codex", "--status", "--remove"], "cannot go with"),
    ],
)
def test_a_wrong_command_changes_nothing(user, words, said):
    assert said in user.install(*words, code=2)
    assert not user.files


def test_the_address_comes_from_launchd_the_settings_or_the_running_daemon(user, monkeypatch):
    def written():
        user.install("gemini")
        return entry(user.home / GEMINI)["url"]

    home = Home.locate(os.environ)
    with home.claimed() as claim:
        claim.announce("http://127.0.0.1:5000")
        assert written() == "http://127.0.0.1:5000/mcp"
    assert written() == URL
    user.write(".sim-mcp/config.toml", '\ufeffhost = "::"\r\nport = 4001\r\n')
    assert written() == "http://[::1]:4001/mcp"
    LaunchAgent(os.environ).write(Plist.of_job("/bin/sim-mcp", {"SIM_MCP_PORT": "4002"}, "/log"))
    assert written() == "http://[::1]:4002/mcp"
    monkeypatch.setenv("SIM_MCP_PORT", "0")
    assert "fixed port" in user.install("gemini", code=1)


def test_variables_that_move_a_clients_folder_are_followed(user, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "COPILOT_HOME"):
        monkeypatch.setenv(name, str(user.home / "moved"))
    user.install("claude-code", "codex", "muse", "copilot")
    names = (".claude.json", "config.toml", "muse/settings.json", "mcp-config.json")
    assert user.files.keys() == {".sim-mcp/token", *(f"moved/{name}" for name in names)}


def test_looking_writes_nothing_and_shows_no_secret(user, monkeypatch):
    ours = '"apple-debug": {"url": "http://old/?key=old-secret", "args": ["arg-secret"]}, "other"'
    user.write(GEMINI, OTHER.replace('"other"', ours))
    before = user.files
    user.install(EVERY, "--dry-run")
    user.install(EVERY, "--status")
    monkeypatch.setenv("SIM_MCP_TOKEN", "new+secret/=")
    preview, status = user.install(EVERY, "--dry-run"), user.install(EVERY, "--status")
    removal = user.install(EVERY, "--remove", "--dry-run")
    assert user.files == before
    assert "secret" not in preview + status + removal
    assert f'~ apple-debug.url = "{URL}"' in preview
    assert "- apple-debug.args" in preview
    assert f'+ apple-debug.url = "{URL}?token=<token>"' in preview
    assert (status.count("out of date"), status.count("not installed")) == (1, 9)


def test_the_backup_is_private_and_made_once(user, monkeypatch):
    path = user.write(GEMINI, OTHER)
    user.install("gemini")
    monkeypatch.setenv("SIM_MCP_PORT", "4000")
    user.install("gemini")
    user.install("gemini", "--remove")
    backup = user.home / f"{GEMINI}.bak-sim-mcp"
    assert (backup.read_text(), path.read_text(), mode(backup)) == (OTHER, OTHER, 0o600)


def test_only_a_file_with_the_token_is_made_private(user):
    gemini, desktop = user.write(GEMINI, OTHER), user.write(DESKTOP, OTHER)
    user.install("gemini,claude-desktop")
    assert (mode(gemini), mode(desktop)) == (0o600, 0o644)
    gemini.chmod(0o644)
    assert "Other users can read" in user.install("gemini", "--status")
    user.install("gemini")
    assert mode(gemini) == 0o600


def test_a_link_stays_a_link(user):
    target = user.write("dotfiles/gemini.json", OTHER)
    link = user.home / GEMINI
    link.parent.mkdir()
    link.symlink_to("../dotfiles/gemini.json")
    assert "version control" in user.install("gemini")
    assert link.is_symlink()
    assert entry(target)["url"] == URL
    assert list(target.parent.iterdir()) == [target]


def test_an_update_keeps_what_the_user_added_to_our_entry(user, monkeypatch):
    path = user.write(
        GEMINI,
        """{"mcpServers": {"apple-debug": {
            "httpUrl": "http://127.0.0.1:1/mcp?tools=core,debug",
            // Builds are slow here.
            "timeout": 9000,
            "headers": {"authorization": "Bearer old", "X-Team": "ios"}
        }}}""",
    )
    user.install("gemini")
    text = path.read_text()
    assert json.loads(text.replace("// Builds are slow here.", "", 1))["mcpServers"] == {
        "apple-debug": {
            "type": "http",
            "url": f"{URL}?tools=core,debug",
            "timeout": 9000,
            "headers": {"X-Team": "ios", "Authorization": f"Bearer {user.token}"},
        }
    }
    assert "// Builds are slow here." in text
    monkeypatch.setenv("SIM_MCP_AUTH", "off")
    user.install("gemini")
    assert user.token not in path.read_text()


def test_muse_never_gets_both_spellings_of_its_list(user):
    path = user.write(".config/muse/settings.json", '{"schema_version": 1, "mcp_servers": {}}')
    user.install("muse")
    assert "mcpServers" not in path.read_text()
    assert entry(path, "mcp_servers")["transport"] == "streamable_http"


def test_opencode_is_edited_in_the_file_that_has_the_entry(user):
    first = user.write(".config/opencode/opencode.jsonc", "{}")
    second = user.write(".config/opencode/opencode.json", '{"mcp": {"apple-debug": {}}}')
    user.install("opencode")
    assert (first.read_text(), entry(second, "mcp")["url"]) == ("{}", URL)


@pytest.mark.parametrize("beside", ["", '"apple-debug": {"url": "http://stale", "timeout": 5}, '])
def test_an_entry_in_opencode_2s_list_is_updated_and_removed(user, beside):
    ours = '"apple-debug": {"type": "remote", "url": "http://stale", "codemode": false}'
    path = user.write(OPENCODE, f'{{"mcp": {{{beside}"servers": {{"docs": {{}}, {ours}}}}}}}')
    assert "out of date" in user.install("opencode", "--status")
    assert f'~ servers.apple-debug.url = "{URL}"' in user.install("opencode", "--dry-run")
    user.install("opencode")
    mcp = json.loads(path.read_text())["mcp"]
    assert "stale" not in path.read_text()
    assert ("apple-debug" in mcp) == bool(beside)
    assert mcp["servers"]["apple-debug"] == {
        "type": "remote",
        "url": URL,
        "codemode": False,
        "oauth": False,
        "headers": {"Authorization": f"Bearer {user.token}"},
    }
    user.install("opencode", "--remove")
    assert json.loads(path.read_text()) == {"mcp": {"servers": {"docs": {}}}}


def test_the_file_that_opencode_2_no_longer_reads_is_never_the_only_one_with_the_entry(user):
    former = user.write(".config/opencode/config.json", "{}")
    user.install("opencode")
    assert former.read_text() == "{}"
    former.write_text('{"mcp": {"apple-debug": {"url": "http://stale"}}}')
    former.with_name("opencode.jsonc").unlink()
    user.install("opencode")
    assert entry(former, "mcp") == entry(former.with_name("opencode.jsonc"), "mcp")
    user.install("opencode", "--remove")
    assert former.read_text() == "{}"


def test_each_edition_and_profile_of_vscode_gets_the_entry_and_none_the_token(user, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    stable, insiders = (
        f"Library/Application Support/{x}/User" for x in ("Code", "Code - Insiders")
    )
    profiles = [
        {"location": "-5f1c", "name": "iOS"},
        {"location": "77aa", "name": "Sharing", "useDefaultFlags": {"mcp": True}},
        {"location": "gone", "name": "Deleted"},
    ]
    user.write(f"{stable}/globalStorage/storage.json", json.dumps({"userDataProfiles": profiles}))
    for folder in (f"{stable}/profiles/-5f1c", f"{stable}/profiles/77aa", insiders):
        user.write(f"{folder}/settings.json", "{}")
    by_hand = {"type": "http", "url": URL, "headers": {"Authorization": "Bearer secret"}}
    path = user.write(f"{stable}/mcp.json", json.dumps({"servers": {"apple-debug": by_hand}}))
    user.install("all")
    made = {name for name in user.files if name.endswith("/mcp.json")}
    assert made == {f"{x}/mcp.json" for x in (stable, f"{stable}/profiles/-5f1c", insiders)}
    assert entry(path, "servers").keys() == {"type", "command", "args"}
    assert user.install("vscode", "--remove").count("removed") == 3


def ours(*section, **fields):
    content = {"apple-debug": fields}
    for key in reversed(section):
        content = {key: content}
    return content


CLAUDE = ".claude/settings.json"
POLICY = "managed/ClaudeCode/managed-settings.json"
BY_NAME = {"serverName": "apple-debug"}


@pytest.mark.parametrize(
    ("client", "name", "content", "setting"),
    [
        ("gemini", GEMINI, {"mcp": {"allowed": ["docs"]}}, "mcp.allowed"),
        ("gemini", GEMINI, {"mcp": {"allowed": []}}, "mcp.allowed"),
        ("gemini", GEMINI, {"mcp": {"allowed": ["apple-debug"], "excluded": ["docs"]}}, None),
        ("gemini", GEMINI, {"mcp": {"excluded": ["Apple-Debug"]}}, "mcp.excluded"),
        ("gemini", ".gemini/mcp-server-enablement.json", ours(enabled=False), "enabled"),
        ("codex", ".codex/config.toml", "mcp_servers.apple-debug.enabled = false", "enabled"),
        ("opencode", OPENCODE, ours("mcp", enabled=False), "enabled"),
        ("opencode", OPENCODE, ours("mcp", "servers", disabled=True), "disabled"),
        ("copilot", ".copilot/settings.json", {"disabledMcpServers": ["apple-debug"]}, "Servers"),
        ("copilot", ".copilot/settings.json", "{ broken", None),
        ("vscode", f"{VSCODE}/settings.json", '{"chat.mcp.access": "none", /**/}', "access"),
        ("claude-code", CLAUDE, {"deniedMcpServers": [BY_NAME]}, "deniedMcpServers"),
        ("claude-code", CLAUDE, {"deniedMcpServers": [{"serverUrl": "http://127.*"}]}, "Servers"),
        ("claude-code", CLAUDE, {"allowedMcpServers": [BY_NAME]}, None),
        ("claude-code", CLAUDE, {"allowedMcpServers": [BY_NAME, {"serverUrl": "x"}]}, "Servers"),
        ("claude-code", CLAUDE, {"deniedMcpServers": [{"serverUrl": "HTTP://*.1"}]}, "Servers"),
        ("claude-code", CLAUDE, {"deniedMcpServers": [{"serverUrl": "http://127.0.0.1"}]}, None),
        ("claude-code", CLAUDE, {"allowedMcpServers": [{"serverUrl": "*://127.*.1/mcp"}]}, None),
        ("claude-code", POLICY, {"deniedMcpServers": [BY_NAME]}, "deniedMcpServers"),
        ("claude-code", POLICY, {"allowedMcpServers": []}, "allowedMcpServers"),
        ("claude-code", "managed/ClaudeCode/managed-mcp.json", {"mcpServers": {}}, "mcpServers"),
        ("gemini", "managed/GeminiCli/settings.json", {"mcp": {"allowed": ["a"]}}, "mcp.allowed"),
    ],
)
def test_a_setting_that_keeps_the_entry_from_loading_is_named(user, client, name, content, setting):
    path = user.write(name, content if isinstance(content, str) else json.dumps(content))
    for words in (["--dry-run"], [], [], ["--status"]):
        output = user.install(client, *words)
        assert ("will not load" in output) == bool(setting)
        assert not setting or f"{setting} in {path}. " in output
    assert ("installed" in output) == (not setting)


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_a_users_allow_list_adds_to_the_administrators_if_that_lets_it(user, is_exclusive):
    user.write(CLAUDE, json.dumps({"allowedMcpServers": [BY_NAME]}))
    policy = {"allowedMcpServers": [], "allowManagedMcpServersOnly": is_exclusive}
    user.write(POLICY, json.dumps(policy))
    assert ("will not load" in user.install("claude-code")) == is_exclusive


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (GEMINI, b'{\n"a": "secret"\n"b": 1}', "line 3"),
        (GEMINI, b'{\n"a": 1 /* secret', "line 2"),
        (GEMINI, b"{\n,}", "line 2"),
        (GEMINI, b'{\n"mcpServers": ["secret"]}', "mcpServers that is not an object (at line 2)"),
        (GEMINI, b"[]", "not a JSON object"),
        (GEMINI, b'{\n"a": "caf\xe9"}', "UTF-8 (at line 2)"),
        (GEMINI, b"[" * 100_000, "too deeply nested"),
        (".codex/config.toml", b'a = 1\nb = "secret', "line 2"),
        (".codex/config.toml", b"a = 1\rb = 2", "or end of document after a statement (at line 1"),
        (".codex/config.toml", b"a = 1\n[[mcp_servers]]\n", "not a table (at line 2)"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_left_alone_and_the_other_clients_go_ahead(user, name, content, said):
    path = user.write(name, content)
    output = user.install("codex,gemini,copilot", code=1)
    assert said in output
    assert "secret" not in output
    assert (path.read_bytes(), mode(path)) == (content, 0o644)
    assert list(path.parent.iterdir()) == [path]
    assert entry(user.home / ".copilot/mcp-config.json")


def test_a_read_only_file_is_not_replaced(user, monkeypatch):
    path = user.write(GEMINI, OTHER, 0o444)
    # The mode alone would not stop root.
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert "read-only" in user.install("gemini", code=1)
    assert path.read_text() == OTHER


def test_a_full_disk_leaves_the_file_whole(user, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = user.write(GEMINI, OTHER)
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in user.install("gemini", code=1)
    assert (path.read_text(), list(path.parent.iterdir())) == (OTHER, [path])


def test_what_a_client_writes_at_the_same_moment_is_kept(user, monkeypatch):
    path = user.write(GEMINI, "{}")
    writes = ['{"theme": "dark"}']
    monkeypatch.setattr(os, "fsync", lambda _: writes and path.write_text(writes.pop()))
    user.install("gemini")
    assert list(json.loads(path.read_text())) == ["theme", "mcpServers"]


def test_claude_codes_lock_is_waited_for_unless_it_is_stale(user, monkeypatch):
    path = user.write(".claude.json", "{}")
    lock = user.home / ".claude.json.lock"

    def claude_finishes(_):
        path.write_text('{"numStartups": 2}')
        lock.rmdir()

    lock.mkdir()
    os.utime(lock, (2**32, 2**32))
    monkeypatch.setattr(files.time, "sleep", claude_finishes)
    user.install("claude-code")
    assert list(json.loads(path.read_text())) == ["numStartups", "mcpServers"]
    lock.mkdir()
    os.utime(lock, (0, 0))
    monkeypatch.setattr(files.time, "sleep", pytest.fail)
    user.install("claude-code", "--remove")
    assert not lock.exists()


def test_neither_command_imports_the_server():
    modules = "import sim_mcp.cli.install, sim_mcp.cli.stdio, sim_mcp.cli.bridge, sys"
    check = "sys.exit(bool({'mcp', 'hypercorn', 'sim_mcp.web'} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", f"{modules}; {check}"], check=True)
