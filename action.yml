name: ci-determinism
description: Check that training repeats and still matches its golden values, and refresh the goldens by label.
branding:
  icon: repeat
  color: green

inputs:
  mode:
    description: >-
      `auto` runs the tests, comments, and refreshes the goldens on the label's event. `run` only runs, `report` only
      reports on `results`, `refresh` commits the candidates in `results`, and `soak` soaks the tests.
    default: auto
  config:
    description: The configuration file.
    default: ci-determinism.yml
  tests:
    description: Names or globs of the tests to run. All of them by default.
  tags:
    description: Run only the tests that have one of these tags.
  shard:
    description: Run one part of the selection, such as 2/4.
  args:
    description: Any other arguments of `ci-determinism run`, or of `ci-determinism soak`.
  out:
    description: The output folder.
    default: ci-determinism-out
  results:
    description: For `report` and `refresh`, the downloaded output folders, or a folder that holds them.
  expect:
    description: For `report` and `refresh`, the names of the output folders that must be among `results`.
  measure:
    description: >-
      For `refresh`, whether to train when the finished check left no candidates. A job without a GPU sets this to
      false, and reads the output `needs-runs`.
    default: "true"
  token:
    description: The token that comments and commits. It is never passed to training.
    default: ${{ github.token }}
  comment:
    description: Whether to post the pull request comment.
    default: "true"
  python:
    description: A Python, 3.10 or later, for the action's private environment. Training uses the job's own.
    default: python3

outputs:
  verdict:
    description: pass, nondeterministic, drift, no-golden, inconclusive, error or skipped.
    value: ${{ steps.main.outputs.verdict }}
  result:
    description: The path of result.json.
    value: ${{ steps.main.outputs.result }}
  comment-url:
    description: The address of the pull request comment.
    value: ${{ steps.main.outputs.comment-url }}
  commit:
    description: The commit that refreshed the goldens, if one was made.
    value: ${{ steps.main.outputs.commit }}
  needs-runs:
    description: With `measure` off, true when the label needs the tests to be run again.
    value: ${{ steps.main.outputs.needs-runs }}

runs:
  using: composite
  steps:
    - id: main
      shell: bash
      env:
        CI_DETERMINISM_INPUT_MODE: ${{ inputs.mode }}
        CI_DETERMINISM_INPUT_CONFIG: ${{ inputs.config }}
        CI_DETERMINISM_INPUT_TESTS: ${{ inputs.tests }}
        CI_DETERMINISM_INPUT_TAGS: ${{ inputs.tags }}
        CI_DETERMINISM_INPUT_SHARD: ${{ inputs.shard }}
        CI_DETERMINISM_INPUT_ARGS: ${{ inputs.args }}
        CI_DETERMINISM_INPUT_OUT: ${{ inputs.out }}
        CI_DETERMINISM_INPUT_RESULTS: ${{ inputs.results }}
        CI_DETERMINISM_INPUT_EXPECT: ${{ inputs.expect }}
        CI_DETERMINISM_INPUT_MEASURE: ${{ inputs.measure }}
        CI_DETERMINISM_INPUT_COMMENT: ${{ inputs.comment }}
        CI_DETERMINISM_INPUT_PYTHON: ${{ inputs.python }}
        CI_DETERMINISM_TOKEN: ${{ inputs.mode != 'run' && inputs.token || '' }}
      # A cancellation is signalled to this process alone, hence the exec.
      run: exec "$CI_DETERMINISM_INPUT_PYTHON" -I "$GITHUB_ACTION_PATH/action/start.py"
