# Records new goldens when a writer adds the label. Do not require this check: other labels skip it.
name: Update goldens

on:
  pull_request:
    types: [labeled]

permissions: {}

jobs:
  update-goldens:
    if: github.event.label.name == 'update-goldens'
    runs-on: [self-hosted, linux] # the same runner as in determinism.yml
    timeout-minutes: 60
    # On the job, so that an unrelated label never enters the group.
    concurrency: update-goldens-${{ github.event.pull_request.number }}
    permissions:
      contents: write # the commit
      pull-requests: write # the comment and the label
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      # Set up your training's environment here, as in determinism.yml.
      # In your repository, replace ./ with the OWNER/REPO@REF of ci-determinism.
      - id: determinism
        uses: ./ # zizmor: ignore[self-repository]
        with:
          mode: refresh
          # With the workflow's own token, the new commit's checks wait for approval. An App's `token` starts them.
