"""A stand-in for a Mac, at the process boundary.

Every call of a stand-in program is a new interpreter that imports this package. So the names
below load on first use, and the modules that programs need do without `typing`, `pathlib`,
`dataclasses` and `subprocess`, which together would double the cost of a call.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .mac import SAMPLE_BUNDLE_ID, SETTINGS_BUNDLE_ID, VirtualMac
    from .records import Call, DeviceSpec, Fault, Input, Request

__all__ = [
    "SAMPLE_BUNDLE_ID",
    "SETTINGS_BUNDLE_ID",
    "Call",
    "DeviceSpec",
    "Fault",
    "Input",
    "Request",
    "VirtualMac",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(name)
    from . import mac

    return getattr(mac, name)
