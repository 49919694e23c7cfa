name: Benchmarks

on:
  push: {branches: [main]}
  pull_request:

concurrency:
  group: benchfold-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  benchmark:
    runs-on: ubuntu-24.04
    permissions:
      contents: write        # to keep the history in this repository
      pull-requests: write   # to comment
    outputs:
      site: ${{ steps.benchfold.outputs.site }}
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 2}   # with the base commit
      # TOOLCHAIN
      - id: benchfold
        uses: OWNER/benchfold@main

  # To publish the history, let Pages deploy from Actions, and set the variable BENCHFOLD_PAGES to true.
  # It replaces what the repository has on Pages.
  pages:
    needs: benchmark
    if: ${{ !cancelled() && needs.benchmark.outputs.site && vars.BENCHFOLD_PAGES == 'true' }}
    runs-on: ubuntu-24.04
    permissions: {pages: write, id-token: write}
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v5
        with:
          artifact_name: ${{ needs.benchmark.outputs.site }}
