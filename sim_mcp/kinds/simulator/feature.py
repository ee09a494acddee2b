"""What simulators add to the daemon."""

from sim_mcp.kinds.simulator import companion, doctor, driver_doctor
from sim_mcp.kinds.simulator.driver_choice import IdbVersions, prepare_choice
from sim_mcp.kinds.simulator.injections import Injections
from sim_mcp.kinds.simulator.keychain import TrustedRoots
from sim_mcp.kinds.simulator.kind import Simulators
from sim_mcp.kinds.simulator.programs import AXE, IDB, SERVE_SIM, SIMSLIM
from sim_mcp.toolkit.feature import Feature, OptionalProgram

FEATURE = Feature(
    kind=Simulators,
    daemon_state=(IdbVersions, Injections, TrustedRoots),
    lease_state=(companion.LeaseSession,),
    before_grant=lambda daemon, lease: prepare_choice(daemon),
    on_lease_start=companion.warm_up,
    checks={"xcode": doctor.check, "screens": driver_doctor.check},
    programs=(
        OptionalProgram(AXE, "the screen tools where idb cannot serve", "--version", True),
        OptionalProgram(IDB, "fast and exact screen tools", has_alternative=True),
        OptionalProgram(SIMSLIM, "slimming", "version"),
        OptionalProgram(
            SERVE_SIM,
            "the camera and sim_ca_debug, and without idb for rotation and memory warnings",
            "--version",
        ),
    ),
)
