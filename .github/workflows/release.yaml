name: Release

on:
  push: {tags: ["v*"]}

permissions: {contents: read}

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  linux:
    needs: ci
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - name: Check that Cargo.toml names this repository, as `cargo binstall` and `init` need
        run: grep -x "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml
      # The programs come from the image, so they need only Debian 12's glibc, and not the runner's.
      - name: Build the image and the archive
        run: |
          version=${GITHUB_REF_NAME#v}
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$version
          docker build --build-arg "BENCHFOLD_IMAGE=$image" --tag "$image-$ARCHITECTURE" .
          test "$(docker run --rm "$image-$ARCHITECTURE" --version)" = "benchfold $version"
          docker cp "$(docker create "$image-$ARCHITECTURE"):/usr/local/bin" programs
          deploy/archive "$(uname -m)-unknown-linux-gnu" programs/benchfold{,-agent} out
          docker save --output "out/image-$ARCHITECTURE.tar" "$image-$ARCHITECTURE"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.architecture }}
          path: out

  macos:
    needs: linux
    runs-on: macos-15
    # A release does without it, if it does not build or run.
    continue-on-error: true
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v8
        with: {name: arm64, path: linux}
      - name: Build the archive, with the agent for Linux
        run: |
          BENCHFOLD_IMAGE=ghcr.io/$(tr '[:upper:]' '[:lower:]' <<<"$GITHUB_REPOSITORY"):${GITHUB_REF_NAME#v}
          export BENCHFOLD_IMAGE
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 build --release --locked --bin benchfold
          target/release/benchfold run examples/quickstart.yaml
          tar -xzf linux/benchfold-*.tar.gz --strip-components 1 -C linux
          deploy/archive aarch64-apple-darwin target/release/benchfold linux/benchfold-agent out
      - uses: actions/upload-artifact@v7
        with: {name: macos, path: out}

  publish:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v8
        with: {path: out, merge-multiple: true}
      - name: Publish the image, the chart and the binaries
        run: |
          version=${GITHUB_REF_NAME#v}
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for architecture in amd64 arm64; do
            docker load --input "out/image-$architecture.tar"
            docker push "$image-$architecture"
            rm "out/image-$architecture.tar"
          done
          docker buildx imagetools create --tag "$image" "$image"-{amd64,arm64}

          sed -i "s|^image: .*|image: $image|" deploy/values.yaml
          helm package deploy --destination out
          helm push "out/benchfold-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"

          (cd out && sha256sum -- benchfold-* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes out/*
