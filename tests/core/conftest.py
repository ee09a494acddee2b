from tests.support.one_iphone import device, mac, rig, rig_without_idb  # noqa: F401
