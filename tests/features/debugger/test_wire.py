import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_mcp.base.errors import Failure
from sim_mcp.features.debugger.model import transcript
from sim_mcp.features.debugger.model.breakpoints import first_stopping_hit
from sim_mcp.features.debugger.model.wire import MAX_BODY, Event, Parser


def framed(body):
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


@given(st.lists(st.text(), max_size=5), st.integers(1, 40))
def test_messages_survive_any_chunking(names, size):
    events = ({"type": "event", "event": name} for name in names)
    stream = b"".join(framed(json.dumps(e, ensure_ascii=False).encode()) for e in events)
    parser = Parser()
    heard = [m for at in range(0, len(stream), size) for m in parser.feed(stream[at : at + size])]
    assert heard == [Event(name) for name in names]


@given(st.lists(st.binary() | st.binary().map(framed) | st.just(b"\r\n\r\n")))
def test_noise_raises_nothing_but_a_failure(chunks):
    parser = Parser()
    with suppress(Failure):
        for chunk in chunks:
            assert list(parser.feed(chunk)) == []


@pytest.mark.parametrize(
    "stream",
    [
        b"x" * 2000,
        b"Content-Length: -1\r\n\r\n",
        b"Content-Length: %d\r\n\r\n" % (MAX_BODY + 1),
        framed(b'{"type":"event","event":"x","body":{"a":' + b"[" * 100_000),
        framed(b'{"type":"response"}'),
    ],
    ids=["no header", "negative", "too long", "too deep", "incomplete"],
)
def test_a_broken_stream_is_refused_at_once(stream):
    with pytest.raises(Failure, match="lldb-dap sent"):
        list(Parser().feed(stream))


def test_a_value_that_is_not_utf8_does_not_end_the_session():
    assert list(Parser().feed(framed(b'{"type":"event","event":"\xff"}'))) == [Event("\ufffd")]


def test_hit_conditions_become_the_number_that_lldb_takes():
    assert [first_stopping_hit(text) for text in ("3", ">5", ">= 5", "0")] == [3, 6, 5, 1]


def test_a_transcript_keeps_its_last_whole_lines(monkeypatch):
    monkeypatch.setattr(transcript, "MAX_CHARS", 16)
    printed = transcript.Transcript()
    for number in range(10):
        printed.add(f"line {number}\n")
    assert printed.tail(15) == ("line 8\nline 9\n", 56)
    assert printed.tail(1000) == ("line 7\nline 8\nline 9\n", 49)
