# Comments for forks and Dependabot, whose own token is read-only. It works once it is on the default branch.
name: Determinism comment

# This runs no code of the pull request, and treats its artifacts as untrusted data.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [Determinism]
    types: [completed]

permissions: {}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled' &&
      (github.event.workflow_run.head_repository.full_name != github.repository ||
      startsWith(github.event.workflow_run.head_branch, 'dependabot/'))
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read # the check's artifacts
      contents: read
      pull-requests: write # the comment
    steps:
      # Only `uses: ./` needs a checkout. On this event it is of the default branch.
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
          fetch-depth: 2 # with the base commit, which tells whose drift it is
      # In your repository, replace ./ with the OWNER/REPO@REF of ci-determinism.
      - id: determinism
        uses: ./ # zizmor: ignore[self-repository]
        with:
          mode: report
          expect: "x64 arm64"
