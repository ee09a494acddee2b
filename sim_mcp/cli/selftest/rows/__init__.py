"""The rows of the selftest, in the order in which they run."""

from sim_mcp.cli.selftest.rows import (
    apps,
    builds,
    controls,
    debugger,
    lease,
    phones,
    proxy,
    release,
    screen,
)

ROWS = [
    row
    for group in (lease, screen, apps, controls, proxy, debugger, builds, phones, release)
    for row in group.ROWS
]
