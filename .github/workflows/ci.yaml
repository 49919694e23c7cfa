name: CI

on:
  push: {branches: [main]}
  pull_request:
  workflow_call:

permissions: {contents: read}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v2
      # The tests take Debian's packages, and start a kubelet in namespaces of their own. Under cgroup v2
      # that needs the host's root cgroup.
      # The conformance tests' outside samples are not published, so those alone may skip.
      - name: Run .ci/run
        run: |
          docker run --rm --privileged --cgroupns host --init --env CI=true --env BENCHFOLD_CONFORMANCE_DATA=none \
            --volume "$PWD:/source" --volume "$(command -v micromamba):/usr/local/bin/micromamba:ro" \
            --volume /tmp --workdir /source rust:1.95-bookworm \
            bash -c 'git config --global safe.directory /source && rustup component add clippy rustfmt && .ci/run'

  install:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - run: cargo package --workspace --locked
      - run: tests/release/install --debug

  dependencies:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: EmbarkStudios/cargo-deny-action@v2
