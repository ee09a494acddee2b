"""Who the real hub admits, and what it lets each machine say and hear."""

import socket
import ssl
import stat
import subprocess
from contextlib import contextmanager, suppress

import pytest
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.fleet.trust import probe as probing
from sim_mcp.fleet.trust.authority import Identity
from sim_mcp.fleet.trust.hub import is_listening
from sim_mcp.fleet.trust.membership import HUB_HOSTNAME, Address, Membership, check_name
from sim_mcp.fleet.trust.probe import explain, probe
from tests.support.shared import require_program
from tests.support.waiting import eventually


@pytest.fixture
def add(fleet, tmp_path):
    def add(name, file=None, lends=True, borrows=True):
        path = tmp_path / f"{file or name}.join"
        fleet.hub.add(name, path, lends=lends, borrows=borrows, force=True)
        return path

    return add


def complaint(path):
    return probe(Membership.read(path), path)


@contextmanager
def client(fleet, path):
    """Gives a function that sends a line, and returns what the hub says before its next PONG."""
    context = Membership.read(path).tls_context(path)
    with (
        socket.create_connection(("127.0.0.1", fleet.port), 60) as plain,
        context.wrap_socket(plain, server_hostname=HUB_HOSTNAME) as tls,
        tls.makefile("r") as lines,
    ):

        def say(line):
            tls.sendall(f"{line}\r\nPING\r\n".encode())
            heard = []
            while (answer := lines.readline()) not in ("PONG\n", ""):
                heard.append(answer)
            return "".join(heard) if answer else "closed"

        say('CONNECT {"verbose":false}')
        yield say


async def test_a_machine_speaks_only_as_itself_in_its_role_and_hears_only_its_own(fleet, add):
    with (
        client(fleet, add("mini", borrows=False)) as mini,
        client(fleet, add("laptop", lends=False)) as laptop,
    ):
        assert "Violation" not in mini("SUB sim.mini.> 1\r\nSUB sim.all.> 2")
        for subject in ("sim.mini.>", "sim.>", ">", "$SYS.>"):
            assert "Violation" in laptop(f"SUB {subject} 1")
        for subject in ("sim.mini.studio.call", "sim.mini.laptop.grant", "$SYS.REQ.SERVER.PING"):
            assert "Violation" in laptop(f"PUB {subject} 0\r\n")
        assert "Violation" in mini("PUB sim.laptop.mini.call 0\r\n")
        assert "Violation" not in laptop("PUB sim.mini.laptop.call 0\r\n")
        assert mini("PONG").count("MSG sim.mini.") == 1


async def test_strangers_and_former_members_get_nothing(fleet, add, tmp_path):
    mini = add("mini")
    assert complaint(mini) is None
    stranger = tmp_path / "stranger.join"
    Membership.read(mini).write(stranger, Identity.new_authority().issue("mini.sim-mcp").pem)
    assert "does not admit mini" in complaint(stranger)

    with client(fleet, mini) as connected:
        fleet.remove("mini")
        with suppress(OSError):
            assert connected("PONG") == "closed"
    # With no machine left, and again once its name is given to another.
    assert "does not admit mini" in complaint(mini)
    assert complaint(add("mini", "successor")) is None
    assert "does not admit mini" in complaint(mini)

    without_certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    without_certificate.load_verify_locations(cadata=Membership.read(mini).authority)
    with (
        socket.create_connection(("127.0.0.1", fleet.port), 60) as plain,
        without_certificate.wrap_socket(plain, server_hostname=HUB_HOSTNAME) as tls,
        pytest.raises(OSError),
    ):
        tls.recv(1)

    secrets = [mini, *fleet.hub.folder.glob("*.pem"), fleet.hub.folder]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in secrets)


async def test_a_member_trusts_no_hub_but_its_own(fleet, add, tmp_path):
    mini, laptop = add("mini"), add("laptop")
    await fleet.stop()
    assert "does not answer" in complaint(mini)
    config = tmp_path / "posing.conf"
    config.write_text(f'tls {{cert_file: "{laptop}", key_file: "{laptop}", handshake_first: true}}')
    posing = ["-c", config]
    for flags, expected in (([], "does not speak TLS"), (posing, "is not this fleet's")):
        command = [require_program("nats-server"), "-a", "127.0.0.1", "-p", str(fleet.port), *flags]
        fleet.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        await eventually(lambda: is_listening(fleet.process.pid))
        assert expected in await trio.to_thread.run_sync(complaint, mini)
        await fleet.stop()


async def test_a_join_file_survives_editors_and_says_when_it_is_cut(add, monkeypatch):
    path = add("mini")
    whole, member = path.read_bytes(), Membership.read(path)
    path.write_bytes(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n"))
    assert Membership.read(path) == member
    for damaged in (b"", whole[:100], whole[:-100], b"\xff\xfe" + whole):
        path.write_bytes(damaged)
        with pytest.raises(Failure, match="not a whole join file"):
            Membership.read(path)

    monkeypatch.setattr(probing.sys, "platform", "darwin")
    denied = OSError(probing.errno.EHOSTUNREACH, "No route to host")
    assert "Local Network" in explain(member, denied)


def test_names_and_addresses_are_checked():
    assert check_name("Mini-1") == "mini-1"
    for name in ("", "all", "HUB", "a.b", "a>", "a*", "a b", "1a", "a-", "a\n", "é", "a" * 33):
        with pytest.raises(Failure, match="cannot name a machine"):
            check_name(name)
    assert str(Address.parse("Mini.local")) == "mini.local:3122"
    assert str(Address.parse("[::1]:5")) == "[::1]:5"
    for address in ("", "a:0", "a:65536", "a:b", "::1", "nats://a", "a/b", 'a"', "u@a"):
        with pytest.raises(Failure, match="not an address"):
            Address.parse(address)
