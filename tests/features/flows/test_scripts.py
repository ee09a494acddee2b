import json
import os
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from sim_mcp.base.errors import Failure
from sim_mcp.features.flows.model import templates, values
from sim_mcp.features.flows.model.samples import sample
from sim_mcp.features.flows.model.steps import Flow, LaunchApp, Place, RunScript, Selector
from sim_mcp.features.flows.scripting.engine import SCRIPT_ERROR, open_scripts
from sim_mcp.host.programs import Finder
from sim_mcp.host.runner import Runner
from sim_mcp.host.sidecar.journal import Journal
from tests.support.waiting import eventually

WRITTEN = {"at": Place(Path("flow.yaml"), 3), "word": "", "source": "${AS_WRITTEN}"}


@pytest.fixture
def runner(tmp_path):
    return Runner(Finder("", {}), os.environ, Journal(tmp_path / "journal"), 60)


@pytest.fixture
def origin():
    """A server that answers with the request, and the requests that it has had."""
    requests = []

    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
            requests.append({"method": self.command, "key": self.headers["x-key"], "body": body})
            self.send_response(404 if self.path == "/absent" else 200)
            self.send_header("X-Tag", "a")
            self.send_header("X-Tag", "b")
            self.end_headers()
            self.wfile.write(json.dumps(requests[-1]).encode())

        do_GET = do_PATCH = do_POST

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()
        thread.join()


def script(code, **env):
    return RunScript(**WRITTEN, file=Path("setup.js"), code=code, env=env)


async def error_of(work):
    with pytest.raises(Failure) as raised:
        await work
    assert raised.value.code == SCRIPT_ERROR
    return str(raised.value)


def script_processes():
    children = psutil.Process().children()
    return [
        c for c in children if "sidecar.scripts" in "".join(c.as_dict(["cmdline"])["cmdline"] or ())
    ]


async def test_plain_variables_need_no_process():
    async with open_scripts(None, {"NAME": "Ada", "raw": "${NAME}"}) as scripts:
        text = r"${NAME} ${ raw } ${MISSING} \${NAME} $5 ${}"
        assert await scripts.fill(text) == "Ada ${NAME} undefined ${NAME} $5 "
        async with scripts.scope({"NAME": "${NAME} L", "OLD": "${NAME}"}, {"NEW": "${NAME}"}):
            assert await scripts.fill("${OLD}, ${NEW}") == "Ada, Ada L"
        assert await scripts.fill("${NAME} ${NEW}") == "Ada undefined"

        selector = Selector(id="${NAME}", contains_descendants=(Selector(text="${NAME}"),))
        expected = Selector(id="Ada", contains_descendants=(Selector(text="Ada"),))
        assert await scripts.filled(selector) == expected
        launch = LaunchApp(**WRITTEN, app_id="${NAME}", arguments={"${NAME}": "${NAME}", "b": True})
        expected = LaunchApp(**WRITTEN, app_id="Ada", arguments={"Ada": "Ada", "b": True})
        assert await scripts.filled(launch) == expected

        doubling = [{"NAME": "${NAME}${NAME}"}] * 40
        assert "over 1,048,576 characters" in await error_of(scripts.scope(*doubling).__aenter__())


async def test_scripts_see_what_maestro_gives_them(runner):
    async with open_scripts(runner, {"COUNT": "2", "ODD": "a\0\u2028😀", "Map": "mine"}) as scripts:
        scripts.copied_text = "copied"
        code = "var local = 1; output.twice = n => n * FACTOR; console.log('made', {a: WHO})"
        await scripts.run(script(code, WHO="${COUNT}x"))
        await scripts.evaluate("${output.big = 'x'.repeat(2e7)} and ${output.list = [1, 2]}")
        async with scripts.scope({"FACTOR": "${FACTOR || 2}"}):
            assert await scripts.fill("${output.twice(4)}") == "8"
        for expression, expected in {
            "COUNT + 1": "21",
            "[local, WHO, ask, log, request].every(v => v === undefined)": "true",
            "ODD + Map": "a\0\u2028😀mine",
            "'😀'[0]": "\ufffd",
            "output.list.length / 4": "0.5",
            "json('{\"a\": [null]}')": '{"a":[null]}',
            "maestro.platform + maestro.copiedText": "ioscopied",
            "relativePoint(0.125, 0.5)": "13%,50%",
            "faker.expression(\"#{number.numberBetween '7' '8'}\")": "7",
            "faker.internet().emailAddress().split('@')[1]": "example.com",
            "[std, os, require, fetch, process, scriptArgs].join('')": "",
        }.items():
            assert await scripts.fill(f"${{{expression}}}") == expected
        assert scripts.log == ['made {"a":"2x"}']

        for code, expected in {
            "\n\nmissing.name": "setup.js:3 threw TypeError: cannot read property 'name' of undef",
            "\nlet let": "setup.js:2 threw SyntaxError",
            "with ({}) {}": "SyntaxError",
            "faker.cat()": "sim-mcp lacks faker.cat; it has name,",
            "(function again() { again() })()": "stack",
            "const all = []; for (;;) all.push(new Uint8Array(2e7))": "over 128 MiB of memory",
        }.items():
            assert expected in await error_of(scripts.run(script(code)))
        assert await scripts.fill("${output.list[1]}") == "2"
    assert not script_processes()


async def test_an_endless_script_is_stopped_and_later_ones_keep_the_output(runner):
    async with open_scripts(runner, {"A": "b"}, cpu_seconds=0.1) as scripts:
        await scripts.evaluate("${output.loop = output, output.user = {id: 7}}")
        for code in ("for (;;) try { for (;;); } catch {}", "/(a+)+b/.test('a'.repeat(99))"):
            assert "setup.js computed for over 0.1 s" in await error_of(scripts.run(script(code)))
        # `onFlowComplete` has yet to delete that user.
        assert await scripts.fill("${output.user.id + A}") == "7b"
    assert not script_processes()


async def test_cancelling_a_script_ends_its_process(runner):
    async with open_scripts(runner, {}) as scripts, trio.open_nursery() as nursery:
        nursery.start_soon(scripts.run, script("for (;;);"))
        await eventually(script_processes)
        nursery.cancel_scope.cancel()
    assert not script_processes()


async def test_http_is_off_unless_the_run_allows_it(runner, origin):
    url, requests = origin
    async with open_scripts(runner, {"URL": url}) as scripts:
        said = await error_of(scripts.run(script("try { http.get(URL) } catch {}")))
    assert "setup.js calls http, which is off" in said
    assert not requests

    async with open_scripts(runner, {"URL": url}, allow_http=True) as scripts:
        code = """
            const sent = http.post(URL, {headers: {"X-Key": 7}, body: JSON.stringify({a: "é"})});
            const lost = http.request(URL + "/absent", {method: "PATCH", multipartForm: {b: "c"}});
            output.seen = [sent.ok, json(sent.body).key, sent.headers["x-tag"], lost.status];
        """
        await scripts.run(script(code))
        assert await scripts.fill("${output.seen.join(' ')}") == "true 7 a,b 404"
        assert requests[0] == {"method": "POST", "key": "7", "body": '{"a":"é"}'}
        assert 'name="b"\r\n\r\nc\r\n' in requests[1]["body"]
        for code, expected in {
            "http.get('undefined/users')": "setup.js:1 threw Error: http needs a whole URL",
            "http.get(URL, {headers: {a: 'b\\r\\nc: d'}})": "a header that HTTP does not allow",
            "http.post(URL, {multipartForm: {a: {filePath: 'a.png'}}})": "cannot read files",
        }.items():
            assert expected in await error_of(scripts.run(script(code)))
        assert len(requests) == 2


@given(st.text("\\${}a"))
def test_any_text_can_be_written_so_that_it_stays_itself(text):
    assert "".join(templates.parts(templates.literal(text))) == text


def test_a_header_that_replaces_a_given_variable_is_a_warning():
    env = {"USER": "ada", "HOST": '${HOST || "a"}', "SAME": "1"}
    flow = Flow(file=Path("/a/pay.yaml"), name="", app_id="", steps=(), env=env)
    (warning,) = templates.overridden(flow, {"USER": "b", "HOST": "b", "SAME": "1"})
    assert warning.startswith("pay.yaml sets USER in its header")

    shell = {"MAESTRO_A": "shell", "MAESTRO_B": "shell", "HOME": "/"}
    assert templates.starting_variables(shell, {"MAESTRO_B": "given"}, flow, "U", 2) == {
        "MAESTRO_A": "shell",
        "MAESTRO_B": "given",
        "MAESTRO_FILENAME": "pay",
        "MAESTRO_DEVICE_UDID": "U",
        "MAESTRO_SHARD_ID": "3",
        "MAESTRO_SHARD_INDEX": "2",
    }


def test_truth_and_random_text_follow_maestro():
    assert not any(map(values.is_true, ["", " ", "False", "undefined", "null", "0", "-0.0"]))
    assert all(map(values.is_true, ["true", "NaN", "no", "0.1", "NULL"]))
    rng = random.Random(1)
    assert len(sample("text", 4, rng)) == len(str(int(sample("number", 4, rng)))) == 4
    assert sample("email", 0, rng).endswith("@example.com")
