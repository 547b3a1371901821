name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.command }}
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      # Without an init, nothing would reap the servers that the tests kill.
      options: --init --shm-size=1g
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        command:
          - scripts/lint
          - scripts/test assert
          - scripts/test --version-specific 15
          - scripts/test --version-specific 16
          - scripts/test --version-specific 17
          - scripts/check-aarch64
          - scripts/check-packages
    steps:
      - name: Install git
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git
          git config --global --add safe.directory '*'
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      # All of these are keyed by content, so an older cache is still of use.
      - uses: actions/cache@v4
        with:
          key: ${{ matrix.command }} ${{ github.sha }}
          restore-keys: ${{ matrix.command }}
          path: |
            /var/cache/parvac/ccache
            /var/cache/parvac/servers/assert-*
            /var/cache/parvac/tidy
      - run: ${{ matrix.command }}
      - name: Keep the logs of a failure
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ strategy.job-index }}
          if-no-files-found: ignore
          path: |
            /var/cache/parvac/work/*/src/**/log/
            /var/cache/parvac/work/*/src/**/regression.diffs
