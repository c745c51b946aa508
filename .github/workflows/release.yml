# Builds, tests and packs on each system. For a version's tag it also drafts a release with the tarballs.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: "0"

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.platform }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # Debian's C library is older than the runner's, so the programs run on more machines.
          - { platform: linux-x64, runner: ubuntu-24.04, image: "rust:1-bookworm", test: .ci/run }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, image: "rust:1-bookworm", test: .ci/run }
          - { platform: macos-arm64, runner: macos-15, test: cargo xtask test-rust }
          - { platform: macos-x64, runner: macos-15-intel, test: cargo xtask test-rust }
          - { platform: windows-x64, runner: windows-2025, test: cargo xtask test-rust }
    runs-on: ${{ matrix.runner }}
    container:
      image: ${{ matrix.image || '' }}
      # dsh's sandbox and the tests of full disks make namespaces and mounts.
      options: --privileged --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          package-manager-cache: false
      - name: Use the current Rust
        if: runner.os != 'Linux'
        run: rustup update stable --no-self-update && rustup default stable
      - name: Test
        run: ${{ matrix.test }}
      - name: Pack
        run: cargo xtask package --release
      - name: Run what was packed
        env:
          SHOAL_HOME: ${{ runner.temp }}/shoal-state
        run: |
          shoal=target/unpacked-bundle/bin/shoal
          if [ "$GITHUB_REF_TYPE" = tag ]; then
            test "$("$shoal" --version)" = "shoal ${GITHUB_REF_NAME#v}"
          fi
          "$shoal" status
          "$shoal" stop
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist/dsh-shoal-*-${{ matrix.platform }}.tgz
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tgz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "Shoal ${GITHUB_REF_NAME#v}" \
            --notes "Take the tarball for your system. CHANGELOG.md says what is new." ./*.tgz SHA256SUMS
