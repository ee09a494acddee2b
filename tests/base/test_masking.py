import json
import plistlib
import time
from urllib.parse import parse_qs, urlencode
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_mcp.base.masking import mask_header, mask_text

SECRET = "hunter2"
# `§` stands for the secret in a text, and for the mask in its result.
TEMPLATES = [
    '{"author":"a","accessToken": "§"}',
    '{"token":{"access":"§","more":["§",{"a":"§"}],"valid":true},"user":"ann"}',
    r'{"pass\u0077ord":"§","otp_code":"§","csrfmiddlewaretoken":"§","tokens":["§"]}',
    '[{"name":"password","value":"§"},{"name":"user","value":"ann"}]',
    r'{"query":"mutation { login(user: \"ann\", password: \"§\") { token: accessToken } }"}',
    '{"variables":{"p":"§"},"query":"mutation($p: String!) { login(password: $p) { id } }"}',
    'mutation ($secret: String = "§") {\n  a(\n credentials: {user: "§", id: $id}) { token }\n}',
    r'{"v":"{\"token\":\"§\",\"c\":1}","u":"https://a/?sig=§","x":"<pin>§</pin>"}',
    'event: a\ndata: {"secret":"§"}\n\ndata: <password>§</password> é\n\n',
    '42["login",{"password":"§"}]',
    '[{"value":"§","name":"password"},{"value":"ann","name":"user"}]',
    'https://a/graphql?query={login(password:"§")}',
    "CONNECT\nlogin:ann\npasscode:§\n\n",
    'a 5" nail, and " then {"password":"§"}',
    "user=ann&user%5Bpassword%5D=§&x=1",
    'data={"password":"§"}&b=1',
    "v=%7B%22token%22%3A%22§%22%7D&next=%2Fa%3Faccess_token%3D§%26c%3D1",
    "https://a/?key=§&q=e&next=/b?code=§#id_token=§",
    '--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n§\r\n--b\r\n'
    'Content-Disposition: form-data; name="a"\r\n\r\n{"pin":"§"}\r\n--b--\r\n',
    '<a api_key="§" key="b"><Password>§</Password><user>ann</user></a>',
    "<a><password><![CDATA[§]]></password><x:Token>\n <b>§</b><c/>\n</x:Token><d>e</d></a>",
    '<a><![CDATA[{"token":"§"}]]><!-- password=§ --><u>https://a/?b=c&amp;token=§</u></a>',
    '<p><input name="csrf_token" value="§">Hi<script>if (a < b) f({token: "§"})</script>',
    '<a><field name="password">§</field><field name="user">ann</field></a>',
    "<dict><key>Password</key>\n<string>§</string><key>User</key><string>ann</string></dict>",
    '{ user = ann; password = "§"; "api key" = "§"; }',
]


@pytest.mark.parametrize("template", TEMPLATES)
def test_only_the_credentials_are_masked_wherever_the_text_was_cut(template):
    text = template.replace("§", SECRET)
    assert mask_text(text) == template.replace("§", "***")
    assert mask_text(f"\ufeff{text}").count("***") == template.count("§")
    # In these, nothing says that a value is a secret until more has come.
    for length in range(len(text) if "variables" not in text and '[{"value' not in text else 0):
        assert SECRET[:3] not in mask_text(text[:length])


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ('{"pin":-1.5e3,"code":7,"secret":"a\\"b\\\\"}', '{"pin":"***","code":7,"secret":"***"}'),
        ('{ a(password: """b " c""", pin: 12) }', '{ a(password: "***", pin: "***") }'),
        ("{ password = abc; }", '{ password = "***"; }'),
        ('password=a b"c&x=1', "password=***&x=1"),
        ('["eyJhbGc.eyJzdWI.c2ln", "https://a:b@b@c/"]', '["***", "https://***@c/"]'),
        ('{"h":"Bearer 0123456789abcdef0"}', '{"h":"Bearer ***"}'),
    ],
)
def test_values_of_other_shapes_are_masked_too(text, masked):
    assert mask_text(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        '{"max_tokens":256,"secretary":"Ann","tokenizer":"a","passwordless":"b","author":"c"}',
        '{"token_type":"Bearer","prompt_tokens_details":{"cached_tokens":0},"has_password":true}',
        '{"error":"Invalid token: expired","key":"a","code":"b","password":null,"é":"\\ud83d"}',
        "max_tokens=256&shipping=a&spin=b",
        "<a><secretary>Ann</secretary><max_tokens>256</max_tokens><token/>b</a>",
    ],
)
def test_words_that_only_resemble_a_credential_show(text):
    assert mask_text(text) == text


def test_headers_are_masked_by_name_and_by_what_they_hold():
    for name in "authorization", "Set-Cookie", "X-API-Key", "X-Auth", "x-amz-security-token":
        assert mask_header(name, "a") == "***"
    assert mask_header("Location", "app://done?code=abc") == "app://done?code=***"
    assert mask_header("Keep-Alive", "timeout=5") == "timeout=5"
    assert mask_header("Access-Control-Allow-Credentials", "true") == "true"


PIECES = ['"', "\\", "<", "&", "=", ": ", "{", "]", "\n", "é", "%22", "token", "eyJa.b", "://", "@"]
TEXT = st.lists(st.sampled_from([*PIECES, "]]>", "-->", "'", "a", " ", "1"])).map("".join)
DOCUMENTS = st.recursive(
    TEXT | st.integers(-9, 9) | st.booleans() | st.just({"password": SECRET}),
    lambda inner: st.lists(inner) | st.dictionaries(TEXT | st.just("secret"), inner),
    max_leaves=8,
)


@given(DOCUMENTS)
def test_what_parsed_still_parses(value):
    document = {"a": value, "token": [b"data".hex(), 1], "password": SECRET}
    spelt = json.dumps(document)
    form = urlencode({"a": spelt, "password": SECRET})
    (element := ElementTree.Element("a", b=spelt)).text = spelt
    results = [
        json.loads(mask_text(spelt)),
        json.loads(json.loads(mask_text(json.dumps([spelt])))[0]),
        json.loads(parse_qs(mask_text(form))["a"][0]),
        json.loads(
            ElementTree.fromstring(mask_text(ElementTree.tostring(element, "unicode"))).text
        ),
        plistlib.loads(mask_text(plistlib.dumps(document | {"pin": b"a"}).decode()).encode()),
    ]
    for result in results:
        assert (result["password"], result["token"]) == ("***", ["***", "***"])
        assert SECRET not in str(result)


@pytest.mark.parametrize(
    "piece",
    [
        *PIECES,
        '\\"',
        '"a',
        'a"',
        "a=",
        "a=%25",
        "token:",
        "token=[",
        "<a ",
        "<a b='",
        "<!--",
        "eyJ-",
    ],
)
@pytest.mark.parametrize("start", ["a=", "<a>", '{"token":['])
def test_the_work_grows_no_faster_than_the_text(start, piece):
    def cpu_seconds(count):
        began = time.thread_time()
        mask_text(start + piece * count)
        return time.thread_time() - began

    assert cpu_seconds(16_000) < 64 * cpu_seconds(1000) + 0.05
