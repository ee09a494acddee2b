import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.host.home import Home


@pytest.fixture
def load(tmp_path):
    def load(config=b"", **environment):
        (tmp_path / "config.toml").write_bytes(config)
        return Home(tmp_path / "state.json").settings(environment)

    return load


def test_the_environment_wins_over_the_file(load):
    settings = load(b'max_sims = 2\nport = 4000\naxe_bin = "/a"', SIM_MCP_PORT="5000", AXE_BIN="")
    assert (settings.max_sims, settings.port, settings.programs) == (2, 5000, {"AXE_BIN": "/a"})


def test_a_file_from_another_editor_reads_the_same(load):
    assert load(b'\xef\xbb\xbf# cap\r\nmax_sims = "2" # two\r\nslim = "ALL"\r\n') == load(
        b'max_sims = 2\nslim = "all"'
    )


def test_a_comma_inside_a_device_name_is_part_of_it(load):
    settings = load(SIM_MCP_EXCLUDE="iPad Pro (11-inch, M4), iPhone 17")
    assert settings.exclude == ("iPad Pro (11-inch, M4)", "iPhone 17")


@pytest.mark.parametrize(
    ("config", "environment", "message"),
    [
        (b"max_sim = 2", {}, "unknown key 'max_sim'. Did you mean max_sims?"),
        (b"SIM_MCP_PORT = 2", {}, "Did you mean port?"),
        (b"port = 1\nport: 2", {}, "line 2"),
        ("port = 1".encode("utf-16"), {}, "not UTF-8"),
        (b"port = 70000", {}, "port in .*config.toml is 70000"),
        (b"", {"SIM_MCP_ADOPT": "maybe"}, "SIM_MCP_ADOPT is 'maybe'. Use one of: on, off"),
        (b"", {"SIM_MCP_AUTH": "off", "SIM_MCP_HOST": "0.0.0.0"}, "run code as this user"),
    ],
)
def test_a_bad_setting_names_its_cause(load, config, environment, message):
    with pytest.raises(Failure, match=message):
        load(config, **environment)
