"""The injected library: compiled as for a simulator, and run under GNUstep."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sim_mcp.features.proxy.library import PORT_VARIABLE, SOURCE, compiler_flags
from tests.support.shared import require_program

STRICT = ["-Wall", "-Wextra", "-Werror"]
KINDS = ["default", "ephemeral", "uploads", "default", "ephemeral", "ephemeral"]
# The two that are in use by a session.
UNCACHED = [*KINDS[:3], "default-uncached", "ephemeral-uncached", KINDS[5]]
SYSTEM_SYMBOLS = (
    "_atoi, _close, _connect, _dlopen, _dlsym, _getenv, _getpid, _poll, _send, _setsockopt, "
    "_snprintf, _socket, ___stack_chk_fail, ___stack_chk_guard, dyld_stub_binder"
)
LIBSYSTEM = """--- !tapi-tbd
tbd-version: 4
targets: [ {targets} ]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [ {targets} ]
    symbols: [ {symbols} ]
...
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these stand in for Xcode")


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, timeout=200, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("platform", ["iOS", "tvOS"])
def test_it_builds_into_a_signed_simulator_library_that_needs_only_libsystem(tmp_path, platform):
    targets = ", ".join(f"{cpu}-{platform.lower()}-simulator" for cpu in ("arm64", "x86_64"))
    (tmp_path / "usr/lib").mkdir(parents=True)
    stub = LIBSYSTEM.format(targets=targets, symbols=SYSTEM_SYMBOLS)
    (tmp_path / "usr/lib/libSystem.tbd").write_text(stub)
    (tmp_path / "lipo").symlink_to(require_program("llvm-lipo-19"))
    (tmp_path / "ld64.lld").symlink_to(require_program("ld64.lld-19"))
    sdk, library = ["-isysroot", tmp_path, "-B", tmp_path, "-fuse-ld=lld"], tmp_path / "out.dylib"
    clang = require_program("clang-19")
    run(clang, *compiler_flags(platform), *STRICT, *sdk, "-o", library, SOURCE)
    for cpu in "arm64", "x86_64":
        objdump = require_program("llvm-objdump-19")
        headers = run(objdump, "--macho", f"--arch={cpu}", "--private-headers", library)
        assert f"platform {platform.lower()}simulator" in headers
        assert "LC_CODE_SIGNATURE" in headers
        assert "__mod_init_func" in headers or "__init_offsets" in headers
        assert headers.count("LC_LOAD_DYLIB") == 1


def test_it_proxies_every_kind_of_session_and_takes_its_cache_even_while_the_proxy_is_down(
    tmp_path,
):
    library, app = tmp_path / "library.so", tmp_path / "app"
    run(require_program("clang-19"), "-shared", "-fPIC", "-O2", *STRICT, "-o", library, SOURCE)
    config = require_program("gnustep-config")
    flags = [*run(config, "--objc-flags").split(), *run(config, "--base-libs").split()]
    source = Path(__file__).with_name("sessions.m")
    run(require_program("gcc"), "-std=gnu11", source, "-o", app, *flags, cwd=tmp_path)

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        port = proxy.getsockname()[1]
        env = {"HOME": str(tmp_path), PORT_VARIABLE: str(port), "PATH": os.environ["PATH"]}
        assert run(app, library, env=env | {PORT_VARIABLE: ""}).split() == KINDS
        run("true", env=env | {"LD_PRELOAD": str(library)})
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()

        sessions = [line.split() for line in run(app, library, env=env).splitlines()]
        with proxy.accept()[0] as announcement:
            request = announcement.recv(1000).decode()
    assert request.startswith(f"GET http://127.0.0.1:{port}/sim-mcp/attached/")
    settings = ("Enable=1", "Proxy=127.0.0.1", f"Port={port}")
    expected = {scheme + setting for scheme in ("HTTP", "HTTPS") for setting in settings}
    assert [kind for kind, *_ in sessions] == UNCACHED
    assert all(set(proxies) == expected for _, *proxies in sessions)

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env[PORT_VARIABLE] = str(deaf.getsockname()[1])
        lines = run(app, library, env=env | {"SIM_MCP_PROXY_KEEP_CACHE": "1"}).splitlines()
    assert [line.split()[0] for line in lines] == KINDS
    assert all(f"HTTPSPort={env[PORT_VARIABLE]}" in line for line in lines)
