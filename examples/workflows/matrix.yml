# In place of determinism.yml, for several kinds of runner with one comment. Require the `determinism` job.
name: Determinism on several platforms

on:
  pull_request:
  merge_group:

permissions: {}

concurrency:
  group: determinism-matrix-${{ github.ref }}
  cancel-in-progress: true

jobs:
  train:
    strategy:
      fail-fast: false
      matrix:
        leg: [x64, arm64] # your runners' labels, such as h100 and a100
    runs-on: [self-hosted, "${{ matrix.leg }}"]
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      # In your repository, replace ./ with the OWNER/REPO@REF of ci-determinism.
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          mode: run
      - if: always()
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: ${{ matrix.leg }}
          path: ci-determinism-out
          overwrite: true

  determinism:
    needs: train
    # Otherwise a failed leg would skip this job, which counts as a success.
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: write # the comment
    steps:
      # Only `uses: ./` needs this checkout.
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          path: legs
      # In your repository, replace ./ with the OWNER/REPO@REF of ci-determinism.
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          mode: report
          results: legs
          expect: x64 arm64
