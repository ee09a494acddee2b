name: CI

on:
  push:
    branches: [main]
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  schedule:
    # Xcode, idb, AXe and simslim change under us.
    - cron: "17 6 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    # Ubuntu packages Chromium only as a snap.
    container:
      image: python:3.11-bookworm
      options: --init --cap-add SYS_PTRACE --shm-size 1g
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # tools/check-install clones this checkout.
          fetch-depth: 0
      # The container's user does not own the checkout.
      - run: git config --global --add safe.directory '*'
      - run: .ci/run
      - run: tools/check-install

  selftest:
    # Mac runners are costly, so a pull request has to ask.
    if: github.event_name != 'pull_request' || contains(github.event.pull_request.labels.*.name, 'run-selftest')
    runs-on: macos-26
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install sim-mcp and its helpers
        run: |
          brew trust facebook/fb || true
          brew install uv facebook/fb/idb cameroncooke/axe/axe mobai-app/tap/simslim mitmproxy
          npm install -g serve-sim
          uv tool install .
          uv tool dir --bin >>"$GITHUB_PATH"
      - run: sim-mcp selftest --save selftest.txt
      - name: Run the daemon under launchd
        if: ${{ !cancelled() }}
        run: |
          sim-mcp launchd create
          sim-mcp launchd restart
          sim-mcp launchd status
          sim-mcp doctor
          sim-mcp call pool_status
          sim-mcp launchd remove
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: selftest
          path: selftest.txt
