import pytest

from sim_mcp.base.errors import Failure, failing_on_os_errors


def test_a_system_error_from_a_nursery_is_a_plain_failure():
    with pytest.raises(Failure, match="videos") as raised, failing_on_os_errors():
        raise ExceptionGroup("nursery", [NotADirectoryError(20, "Not a directory", "videos")])
    assert raised.value.code == "storage"
