import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_mcp.base.errors import Failure
from sim_mcp.features.proxy import traffic
from sim_mcp.features.proxy.model.flows import Flow, Payload
from sim_mcp.features.proxy.model.masking import mask_header, mask_text, mask_url
from sim_mcp.features.proxy.model.rules import check_patterns, parse_rules

GOOD = {"action": {"status": "200"}}
URL = "https://127.0.0.1/"


@pytest.mark.parametrize(
    ("rule", "field"),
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
        ({"action": {"request": {"headers": {"Content-Length": 1}}}}, "action.request.headers"),
        ({"action": {"request": {"url": "/path"}}}, "action.request.url"),
        ({"action": {"map_remote": "https://127.0.0.1:99999/"}}, "action.map_remote"),
        ({"action": {"map_remote": URL, "map_local": "/a"}}, "action.map_local"),
    ],
)
def test_a_bad_rule_is_named_by_index_and_field(rule, field):
    with pytest.raises(Failure, match=rf"rules\[1\]\.?{field}` is not valid") as caught:
        check_patterns(parse_rules([GOOD, rule]))
    assert (caught.value.details["index"], caught.value.details["field"]) == (1, field)


def test_rules_have_limits():
    assert len(parse_rules([GOOD] * 50)) == 50
    with pytest.raises(Failure, match="the limit is 50"):
        parse_rules([GOOD] * 51)
    with pytest.raises(Failure, match="use map_local"):
        parse_rules([{"action": {"body": "x" * 2**20}}])


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ('{"author":"a","accessToken": "b\\"c"}', '{"author":"a","accessToken": "***"}'),
        ('{"pin":1234,"code":7,"tokens":["a"]}', '{"pin":"***","code":7,"tokens":"***"}'),
        ('{"session":{"refresh_token":"cut sho', '{"session":{"refresh_token":"***"'),
        ("user=ann&user%5Bpassword%5D=a+b&x=1", "user=ann&user%5Bpassword%5D=***&x=1"),
        ('; name="password"\r\n\r\na b\r\n--', '; name="password"\r\n\r\n***\r\n--'),
        ('<a api_key="b"><Password>c d</Password>', "<a api_key=***><Password>***</Password>"),
        (r'{"v":"{\"token\":\"a\\\"b\",\"c\":1}"}', r'{"v":"{\"token\":\"***\",\"c\":1}"}'),
        ("v=%7B%22token%22%3A%22a%2Cb%22%7D&c=1", "v=%7B%22token%22%3A%22***%22%7D&c=1"),
        ("next=%2Fa%3Faccess_token%3Db%26c%3D1", "next=%2Fa%3Faccess_token%3D***%26c%3D1"),
        ('["eyJhbGc.eyJzdWI.c2ln"]', '["***"]'),
    ],
)
def test_credentials_in_a_body_are_masked_and_the_rest_is_not(text, masked):
    assert mask_text(text) == masked


def test_credentials_in_urls_and_headers_are_masked():
    assert (
        mask_url("https://a:b@c/?key=d&q=e#id_token=f") == "https://***@c/?key=***&q=e#id_token=***"
    )
    assert mask_header("Location", "app://done?code=abc") == "app://done?code=***"
    for name in "authorization", "Set-Cookie", "X-API-Key", "X-Auth", "x-amz-security-token":
        assert mask_header(name, "a") == "***"
    assert mask_header("Keep-Alive", "timeout=5") == "timeout=5"


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=40))
def test_traffic_pairs_ends_with_beginnings_within_its_bounds(steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(traffic, "FLOWS_KEPT", 4)
        patch.setattr(traffic, "BODY_CHARS_KEPT", 20)
        log, numbers = traffic.Traffic(), {}
        for key, ends in steps:
            number = numbers.pop(key, log.count + 1)
            body = Payload(size=10, text="x" * 10) if ends else Payload()
            log.saw(flow := Flow(str(key), 0, 0, "GET", URL, body, ms=1 if ends else None))
            numbers |= {} if ends else {key: number}
            assert flow.id == number
            assert log.find(number) is (flow if number > log.count - 4 else None)
            assert sum(kept.text_size for kept in log.flows) <= 20
