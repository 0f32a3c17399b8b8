# Runs the sandbox tests on macOS, where the sandbox is a Seatbelt profile that Linux cannot load.
name: sandbox

on: [push, pull_request]

permissions: {}

jobs:
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: cargo test --locked --lib sandbox
      - run: "cargo test --locked --test cli sandbox::"
        if: ${{ !cancelled() }}
