name: Release

on:
  push: {tags: ["v*"]}

permissions: {contents: read}

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  build:
    needs: ci
    strategy:
      matrix:
        include:
          - {runner: ubuntu-22.04, architecture: amd64}
          - {runner: ubuntu-22.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Build the binary and the image
        run: |
          version=${GITHUB_REF_NAME#v}
          export BENCHFOLD_IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}:$version
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 build --release --locked --bins
          test "$(target/release/benchfold --version)" = "benchfold $version"
          mkdir out
          tar -czf "out/benchfold-$version-linux-$ARCHITECTURE.tar.gz" LICENSE -C target/release benchfold benchfold-agent
          deploy/image target/release/benchfold "$BENCHFOLD_IMAGE-$ARCHITECTURE" >"out/image-$ARCHITECTURE.tar"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: out

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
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
