"""`sim-mcp demo`."""


def demo(*, time_limit: float = 24) -> int:
    """Watch five agents share two simulators on a virtual Mac. Needs no Xcode.

    Parameters
    ----------
    time_limit
        Seconds after which an agent that has not finished counts as failed.
    """
    import trio

    from sim_mcp.cli.demo.run import run_demo

    return 0 if trio.run(run_demo, time_limit) else 1
