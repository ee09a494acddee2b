"""The optional programs that work on simulators."""

from sim_mcp.host.programs import Program

AXE = Program("axe", "run: brew install cameroncooke/axe/axe", "AXE_BIN")
IDB = Program("idb_companion", "run: brew install facebook/fb/idb", "IDB_COMPANION_BIN")
SIMSLIM = Program("simslim", "run: brew install mobai-app/tap/simslim", "SIMSLIM_BIN")
SERVE_SIM = Program("serve-sim", "run: npm install -g serve-sim", "SERVE_SIM_BIN")
