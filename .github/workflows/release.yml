# Builds the wheels and the archives for a tag such as v0.1.0, and drafts a release with them.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The oldest images, for the archives' glibc.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    env:
      ARCHIVE: infersweep-${{ github.ref_name }}-${{ matrix.target }}
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
      - name: Build the wheel with the oldest supported Rust
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal
          rustup default "$rust"
          .ci/wheel
      - name: Try the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-index target/wheels/*.whl
          program=$RUNNER_TEMP/venv/bin/infersweep
          if [ "$("$program" --version)" != "infersweep ${GITHUB_REF_NAME#v}" ]; then
            echo "::error::The tag is not the version in Cargo.toml. Change one of them."
            exit 1
          fi
          cd "$RUNNER_TEMP"
          "$program" init demo
          "$program" run --project demo --quick
      - name: Pack all four programs
        run: |
          cargo build --release --locked -p infersweep
          mkdir -p "$ARCHIVE/completions"
          cp target/release/infersweep{,-bench,-ci,-sim} LICENSE README.md "$ARCHIVE"
          for shell in bash zsh fish; do
            "$ARCHIVE/infersweep" completions "$shell" >"$ARCHIVE/completions/infersweep.$shell"
          done
          mkdir release
          tar -czf "release/$ARCHIVE.tar.gz" "$ARCHIVE"
          cp target/wheels/*.whl release
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ matrix.target }}
          path: release
          if-no-files-found: error

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz *.whl >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*.tar.gz ./*.whl SHA256SUMS
