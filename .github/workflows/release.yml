# A tag such as v0.2.0 publishes wheels and plain binaries as a release of this repository, and an image to its registry.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # Each target is built where it can also be run. The musl binaries are static.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-latest }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, runner: windows-latest }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: pip install maturin "ziglang; sys_platform == 'linux'"
      - run: .ci/package "$TARGET"
      - name: The binary runs, and has the tag's version
        run: test "$("target/$TARGET/release/slotscope" --version)" = "slotscope ${GITHUB_REF_NAME#v}"
      - name: The wheel records a suite
        if: ${{ !endsWith(matrix.target, 'musl') }}
        run: |
          pip install target/dist/*.whl pytest-xdist
          pytest -n2 --slotscope examples/shop
          slotscope check --min-utilization 0.1 slotscope.jsonl
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - uses: docker/setup-buildx-action@v3
      - name: Push the image
        run: |
          mkdir -p image/amd64 image/arm64
          tar -xzf dist/slotscope-x86_64-unknown-linux-gnu.tar.gz -C image/amd64
          tar -xzf dist/slotscope-aarch64-unknown-linux-gnu.tar.gz -C image/arm64
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --push --platform linux/amd64,linux/arm64 --file .ci/Dockerfile \
            --tag "ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}" image
      - name: Make the release
        run: |
          (cd dist && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "Read CHANGELOG.md before you upgrade." dist/* SHA256SUMS
