from collections import Counter

from sim_mcp.kinds.simulator.listing import parse_listing
from tests.support.shared import recorded


def test_a_recorded_listing_gives_its_available_devices():
    listing = recorded("simulator/simctl-list-xcode14.json").read_bytes()
    listed_targets = parse_listing(listing).devices
    by_udid = {listed.identity.udid: listed for listed in listed_targets}
    assert by_udid["D64FA78C-5A25-4BF3-9EE8-855761042DEE"].identity.title == "iPhone 8 (iOS 16.0)"
    assert by_udid["D64FA78C-5A25-4BF3-9EE8-855761042DEE"].boot_stamp == "2022-06-07T11:34:18Z"
    assert by_udid["20FDD0DF-0369-43FF-98E6-DBB8C820341E"].identity.is_iphone
    assert "3B8C5C9A-0407-4FB4-A6D0-24B15EEF0110" not in by_udid
    assert Counter(listed.identity.platform for listed in listed_targets) == {
        "iOS": 35,
        "watchOS": 6,
    }


def test_a_recorded_listing_gives_each_type_on_the_runtimes_that_support_it():
    models = parse_listing(recorded("simulator/simctl-list-xcode14.json").read_bytes()).models
    assert [m.os_version for m in models if m.name == "iPhone 6s"] == ["12.4", "13.7"]
    [mini] = [m for m in models if m.name == "iPhone 13 mini"]
    assert mini.runtime == "com.apple.CoreSimulator.SimRuntime.iOS-16-0"
