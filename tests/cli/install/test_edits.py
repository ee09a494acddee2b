"""Edits to files in every layout: nothing else changes, and removal gives back every byte."""

import json
import re

import pytest
import tomli
from hypothesis import given, settings
from hypothesis import strategies as st

from sim_mcp.cli.install.clients import jsonc
from sim_mcp.cli.install.clients.document import Document
from sim_mcp.cli.install.clients.table import CLIENTS, Endpoint

GEMINI, CODEX = CLIENTS["gemini"], CLIENTS["codex"]
FIRST = Endpoint("http://127.0.0.1:1/mcp", "first", ("bridge",), {})
SECOND = Endpoint("http://127.0.0.1:2/mcp", "second", ("bridge",), {})

GAPS = ["", "", " ", "\n", "\n  ", "\n\t", " \n\n    ", ' // "a": {, \n', "/* }, é\n */", "/**/"]
KEYS = ["a", "a", "mcp", "// no comment", 'é"}']
SCALARS = ["1.50", "1e400", "null", '"http://x/*,]"', '"\\\\"', '"\\ud83d"', "[1, /* , */ 2,]"]


def json_object(random, depth=0, named=()):
    def gap():
        return "".join(random.choices(GAPS, k=random.randint(0, 2)))

    def value():
        nests = depth < 2 and random.random() < 0.3
        return json_object(random, depth + 1) if nests else random.choice(SCALARS)

    pairs = [(random.choice(KEYS), value()) for _ in range(random.randint(0, 3))]
    for pair in named:
        pairs.insert(random.randint(0, len(pairs)), pair)
    members = [f"{gap()}{json.dumps(key)}{gap()}:{gap()}{text}{gap()}" for key, text in pairs]
    trailing = "," if members and random.random() < 0.3 else ""
    return f"{{{','.join(members)}{trailing}{gap()}}}"


def json_file(random, ours=()):
    copies = 1 if ours else random.choice([0, 1, 1, 2])
    lists = [("mcpServers", json_object(random, 1, ours)) for _ in range(copies)]
    return saved(random, random.choice(GAPS) + json_object(random, 0, lists) + random.choice(GAPS))


TOML_PAIRS = [
    "n = nan # [mcp_servers.apple-debug]",
    's = """\n[mcp_servers.apple-debug]\nurl = "\\"""""',
    "t = '''it's\n# not a comment'''",
    "'q.k' . \"é\" = [\n  1, # ]\n  { a = '}' },\n]",
    "  when = 1979-05-27 07:32:00  ",
    'env = { # TOML 1.1\n  A = "\\e[0m", # },\n  at = 07:32,\n}',
    "# about what follows",
    "",
]
TOML_SERVERS = [
    "",
    "mcp_servers = {}",
    "mcp_servers = { other = { command = 'x' } } # mine",
    "mcp_servers = {\n}",
    "mcp_servers = { # mine\n  # about, the other\n\tother = {\n command = 'x',\n }\n}",
    "mcp_servers = { one = {} # mine\n  , two = {},\n}",
    "mcp_servers.other.command = 'x'",
    "[mcp_servers]",
    "[mcp_servers]\nother = { command = 'x' }",
    "[mcp_servers.one]\n[[list]]\n[ mcp_servers . 'two' ] # mine\n[[list]]",
]


def toml_file(random):
    def pairs():
        return random.sample(TOML_PAIRS, random.randint(0, 4))

    lines = [*pairs(), random.choice(TOML_SERVERS)]
    lines += ['[projects."/a b"]', *pairs()] if random.random() < 0.5 else []
    return saved(random, "\n".join(lines) + random.choice(["", "\n", "\n\n"]))


def saved(random, text):
    newlines = random.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
    text = re.sub("\n", lambda _: random.choice(newlines), text)
    return (random.choice(["", "", "\ufeff"]) + text).encode()


def is_subsequence(short, long):
    rest = iter(long)
    return all(byte in rest for byte in short)


def check_round_trip(client, content):
    original = Document(client, content)
    installed = original.registered(FIRST)
    assert is_subsequence(content, installed)
    if content.count(b"\r\n") == content.count(b"\n") > 0:
        assert installed.count(b"\n") == installed.count(b"\r\n")
    assert not Document(client, installed).changes(FIRST)
    updated = Document(client, installed).registered(SECOND)
    assert updated == installed.replace(b":1/mcp", b":2/mcp").replace(b"first", b"second")
    assert Document(client, updated).unregistered(original) == content


SEEDS = st.randoms(use_true_random=True)


@settings(max_examples=300)
@given(SEEDS)
def test_any_json_file_comes_back_byte_for_byte(random):
    check_round_trip(GEMINI, json_file(random))


@settings(max_examples=200)
@given(SEEDS)
def test_any_toml_file_comes_back_byte_for_byte(random):
    check_round_trip(CODEX, toml_file(random))


@pytest.mark.parametrize("content", [b"", b"\n", b"// nothing yet", b"\xef\xbb\xbf"])
def test_a_file_with_no_object_yet_comes_back_too(content):
    check_round_trip(GEMINI, content)


@settings(max_examples=200)
@given(SEEDS)
def test_entries_written_by_hand_go_and_the_comments_around_them_stay(random):
    ours = [("apple-debug", '{"command": "stale"}')] * random.randint(1, 2)
    content = json_file(random, ours)
    document = Document(GEMINI, content)
    servers = Document(GEMINI, document.registered(FIRST)).data["mcpServers"]
    assert servers["apple-debug"].keys() == {"type", "url", "headers"}
    left = document.unregistered(Document(GEMINI, b'{"mcpServers": {}}'))
    assert b"stale" not in left
    assert is_subsequence(left, content)
    expected = jsonc.load(content.decode("utf-8-sig"))
    del expected["mcpServers"]["apple-debug"]
    assert jsonc.load(left.decode("utf-8-sig")) == expected


def test_a_new_entry_is_laid_out_like_its_neighbours():
    before = '{\n\t"mcpServers": {\n\t\t"other": {} // mine\n\t}\n}\n'
    assert Document(GEMINI, before.encode()).registered(FIRST).decode() == (
        '{\n\t"mcpServers": {\n\t\t"other": {}, // mine\n\t\t"apple-debug": {\n'
        '\t\t\t"type": "http",\n\t\t\t"url": "http://127.0.0.1:1/mcp",\n'
        '\t\t\t"headers": {\n\t\t\t\t"Authorization": "Bearer first"\n\t\t\t}\n\t\t}\n\t}\n}\n'
    )


@pytest.mark.parametrize(
    "ours",
    [
        "[mcp_servers.apple-debug]\nurl = 'old' # here\nenabled = true",
        '[mcp_servers."apple-debug"]\ncommand = "x"\nenabled = true\n[mcp_servers.apple-debug.env]',
        "[mcp_servers]\napple-debug = { command = 'x', enabled = true, args = ['y'] }",
        "[mcp_servers]\napple-debug.enabled = true",
        "mcp_servers = { a = {}, apple-debug.enabled = true, apple-debug.cwd = '/' }",
        "[mcp_servers]\napple-debug = {\n  command = 'x', # a,\n  enabled = true,\n  cwd = '/'\n}",
        "mcp_servers = {\n  apple-debug = { enabled = true } # mine\n  , a = {}\n}",
    ],
)
def test_every_way_to_write_our_table_in_toml_is_updated_and_removed(ours):
    rest = "\n\n# About the next table.\n[next]\nkey = 1\n"
    updated = Document(CODEX, (ours + rest).encode()).registered(FIRST)
    assert tomli.loads(updated.decode())["mcp_servers"]["apple-debug"] == {
        "url": "http://127.0.0.1:1/mcp?token=first",
        "enabled": True,
    }
    left = Document(CODEX, updated).unregistered(Document(CODEX, None)).decode()
    assert "apple-debug" not in left
    assert left.endswith(rest[1:])
