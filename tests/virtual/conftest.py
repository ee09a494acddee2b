import json
import subprocess

import pytest

from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec, VirtualMac
from tests.virtual.companion import Companion


class Shell:
    """Runs the Mac's programs with launchd's bare environment, against its first device."""

    def __init__(self, mac):
        self.mac = mac
        self.udid = mac.udids[0]
        self.env = {"PATH": "/usr/bin:/bin", "TMPDIR": mac.environment()["TMPDIR"]}

    def start(self, program, *args, env=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [self.mac.bin / program, *map(str, args)]
        return subprocess.Popen(command, env=self.env | (env or {}), encoding="utf-8", **pipes)

    def run(self, *command, stdin="", env=None, status=0):
        """What it printed: stdout, or stderr if it was meant to fail."""
        with self.start(*command, env=env) as process:
            out, err = process.communicate(stdin)
        assert process.returncode == status, err
        return err or out if status else out

    def simctl(self, verb, *args, **options):
        return self.run("xcrun", "simctl", verb, self.udid, *args, **options)

    def simslim(self, verb, *args, **options):
        return self.run("simslim", verb, self.udid, *args, **options)

    def axe(self, *args, **options):
        return self.run("axe", *args, "--udid", self.udid, **options)

    def steps(self, *steps, **options):
        return self.axe("batch", "--stdin", "--ax-cache=perStep", stdin="\n".join(steps), **options)

    def launch(self, *args):
        self.mac.install(self.udid)
        return int(self.simctl("launch", SAMPLE_BUNDLE_ID, *args).split()[1])

    def tree(self):
        (root,) = json.loads(self.axe("describe-ui"))
        return root

    def elements(self):
        """Every element, by id or else by label."""
        found, pending = {}, [self.tree()]
        while pending:
            node = pending.pop()
            found[node["AXUniqueId"] or node["AXLabel"]] = node
            pending += node["children"]
        return found

    @property
    def app(self):
        return self.mac.app_state(self.udid)


@pytest.fixture
def make_shell(tmp_path):
    macs = []

    def make(*devices, **options):
        folder = tmp_path / f"it's Mac {len(macs)}"
        macs.append(VirtualMac.create(folder, devices or None, **{"boot_seconds": 0} | options))
        return Shell(macs[-1])

    yield make
    for mac in macs:
        mac.close()


@pytest.fixture
def shell(make_shell):
    return make_shell(DeviceSpec("iPhone 17 Pro", booted=True))


@pytest.fixture
def mac(shell):
    return shell.mac


@pytest.fixture
def udid(shell):
    return shell.udid


@pytest.fixture
def companion(shell):
    with Companion(shell) as companion:
        yield companion
