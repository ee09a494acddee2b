"""Ids that name a machine: `lease_4f…@mini` is the lease `lease_4f…` of the Mac called mini."""

NAMES = ("lease_id", "ticket_id", "operation_id")
"""The arguments and reply fields that hold such an id."""


def at(id: str, machine: str) -> str:
    return f"{id}@{machine}"


def split(id: str) -> tuple[str, str | None]:
    """The id as its own machine knows it, and that machine if the id names one."""
    plain, sign, machine = id.rpartition("@")
    return (plain, machine) if sign else (id, None)
