import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_mcp.base.errors import Failure
from sim_mcp.features.proxy.model import flow_log, har
from sim_mcp.features.proxy.model.flows import Flow, Payload
from sim_mcp.features.proxy.model.matching import CompiledRule
from sim_mcp.features.proxy.model.rules import check_patterns, parse_rules
from sim_mcp.features.proxy.traffic import Traffic
from tests.features.proxy.support import rule

GOOD = {"action": {"status": "200"}}
URL = "https://127.0.0.1/"


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (None, ""),
        ({"action": {}}, "action"),
        ({"action": {"stauts": 200}}, "action.stauts"),
        ({"action": {"status": 600}}, "action.status"),
        ({"action": {"delay_ms": 60_001}}, "action.delay_ms"),
        (GOOD | {"match": {"url_regex": "("}}, "match.url_regex"),
        (GOOD | {"match": {"url_regex": "a{99999999999999}"}}, "match.url_regex"),
        (GOOD | {"match": {"method": "GET /"}}, "match.method"),
        ({"action": {"headers": {"A": "b\r\nC: d"}}}, "action.headers"),
        ({"action": {"headers": {"A": []}}}, "action.headers"),
        ({"action": {"request": {"headers": {"A b": 1}}}}, "action.request.headers"),
        ({"action": {"request": {"url": "path"}}}, "action.request.url"),
        (GOOD | {"match": {"body_regex": "("}}, "match.body_regex"),
        (GOOD | {"times": 0}, "times"),
        (GOOD | {"counter": "a"}, "counter"),
        ({"action": {"fail": "slow"}}, "action.fail"),
        ({"action": {"fail": "offline", "status": 500}}, "action.fail"),
        (rule("/(a)", map_remote=r"/\2"), "action.map_remote"),
        (rule("/(a)", request={"url": "/$1"}), "action.request.url"),
        ({"action": {"map_remote": "https://127.0.0.1:99999/"}}, "action.map_remote"),
        ({"action": {"map_remote": URL, "map_local": "/a"}}, "action.map_local"),
    ],
)
def test_a_bad_rule_is_named_by_index_and_field(bad, field):
    with pytest.raises(Failure, match=rf"rules\[1\]\.?{field}` is not valid") as caught:
        check_patterns(parse_rules([GOOD, bad]))
    assert (caught.value.details["index"], caught.value.details["field"]) == (1, field)


def test_rules_have_limits():
    assert len(parse_rules([GOOD] * 50)) == 50
    with pytest.raises(Failure, match="the limit is 50"):
        parse_rules([GOOD] * 51)
    with pytest.raises(Failure, match="use map_local"):
        parse_rules([{"action": {"body": "x" * 2**20}}])


@pytest.mark.parametrize(
    ("pattern", "target", "sent_to"),
    [
        ("/v1/(.*)", r"/v2/\1", "https://a:8/v2/b/c?q=1"),
        ("/v1/([^?]*)", r"http://d/v2/\1", "http://d/v2/b/c?q=1"),
        ("/v1/(?P<rest>.*)", r"http://d/\g<rest>?x=2", "http://d/b/c?q=1&x=2"),
        (r"/v1/(\w+)(/none)?", r"http://d/\2?name=\1", "http://d/?name=b"),
        ("/v1/(.*)", "http://d/whole", "http://d/whole"),
    ],
)
def test_a_target_takes_the_patterns_groups_and_then_the_query_too(pattern, target, sent_to):
    compiled = CompiledRule(0, rule(pattern, map_remote=target))
    assert compiled.destination(compiled.url.search("https://a:8/v1/b/c?q=1")) == sent_to


def flow(key, *, ms=1, url=URL, text="", **fields):
    request = Payload(size=len(text), body=text.encode())
    return Flow(str(key), 0, 0, "GET", url, request, ms=ms, **fields)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.integers(0, 3000)), max_size=40))
def test_traffic_pairs_ends_with_beginnings_within_its_bounds(steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flow_log, "FLOWS_KEPT", 4)
        patch.setattr(flow_log, "BUDGET_BYTES", 8000)
        traffic, numbers = Traffic(), {}
        for key, ends, size in steps:
            number = numbers.pop(key, traffic.count + 1)
            traffic.saw(flow(key, ms=1 if ends else None, url="u" * (3000 - size), text="x" * size))
            flow_log.keep_within_budget([log := traffic.log])
            numbers |= {} if ends else {key: number}
            assert log.flows[number].key == str(key) if number in log.flows else log.dropped
            assert list(log.flows) == list(range(log.dropped + 1, traffic.count + 1))
            assert sum(kept.total_bytes for kept in traffic.flows) == log.total_bytes <= 8000
            assert len(log.flows) <= 4


def test_the_busiest_lease_gives_way_bodies_first_and_an_export_says_so(monkeypatch):
    monkeypatch.setattr(flow_log, "BUDGET_BYTES", 100_000)
    quiet, busy = Traffic(), Traffic()
    quiet.saw(flow(0, text="kept"))
    for number in range(10):
        busy.saw(flow(number, text="😀" * 5000))
        flow_log.keep_within_budget([quiet.log, busy.log])
    assert [bool(each.request.body) for each in busy.flows] == [False] * 6 + [True] * 4
    lacks = har.omissions([*busy.flows, flow(10, ms=None)])
    log = json.loads(b"".join(har.archive(busy.flows, "1", lacks)))["log"]
    assert "6 older body(s)" in log["comment"]
    assert "1 flow(s) still open" in log["comment"]
    assert "dropped" in log["entries"][0]["request"]["postData"]["comment"]

    for number in range(10):
        busy.saw(flow(number, url="u" * 30_000))
        flow_log.keep_within_budget([quiet.log, busy.log])
    assert (len(busy.flows), quiet.flows[0].request.body) == (3, b"kept")


async def test_a_failure_is_reported_once_and_a_cancellation_never():
    traffic = Traffic()
    traffic.saw(flow("stream", ms=None, status=500))
    traffic.saw(flow("stream", status=500, cancelled=True))
    traffic.saw(flow("given up", cancelled=True))
    traffic.saw(flow("events", ms=None, status=200))
    failure = {"id": 1, "method": "GET", "url": URL, "status": 500}
    assert await traffic.report() == {"failed_requests": [failure]}
