name: Benchfold
description: Gates pull requests on their benchmarks, and keeps the main branch's history.
branding: {icon: activity, color: blue}

inputs:
  file:
    description: The Scenario.
    default: benchfold.yaml
  arguments:
    description: More flags of `benchfold ci`, such as `--testbed arm`. They are split at white space.
    default: ""
  store:
    description: The results store, such as a PostgreSQL URL from a secret. Without one, it is in the repository.
    default: ""
  token:
    description: The token that comments.
    default: ${{ github.token }}
  site:
    description: The prefix of the artifact with the history's pages. Each job of a matrix needs its own. Empty means none.
    default: benchfold-site

outputs:
  site:
    description: The name of that artifact, if this job has made it.
    value: ${{ steps.upload.outcome == 'success' && format('{0}-{1}', inputs.site, github.run_attempt) || '' }}

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        echo "digest=$("$GITHUB_ACTION_PATH/deploy/install" --digest)" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/benchfold
        key: benchfold-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - id: install
      shell: bash
      env:
        RELEASE: https://github.com/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
      run: |
        "$GITHUB_ACTION_PATH/deploy/install" "$RUNNER_TEMP/benchfold" "$RELEASE"
        echo "$RUNNER_TEMP/benchfold/bin" >>"$GITHUB_PATH"
    # Before the gate, whose failure would otherwise cost the build.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/benchfold
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: measure
      shell: bash
      env:
        FILE: ${{ inputs.file }}
        ARGUMENTS: ${{ inputs.arguments }}
        SITE: ${{ inputs.site }}
        STORE: ${{ inputs.store }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        set -f
        # In a job's container, the checkout belongs to another user.
        [[ -O . ]] || export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0='*'
        site=$RUNNER_TEMP/site-$SITE
        trap '[[ ! -e $site/index.html ]] || echo "site=$site" >>"$GITHUB_OUTPUT"' EXIT
        [[ -z $STORE ]] || export BENCHFOLD_STORE=$STORE
        benchfold ci ${SITE:+--site "$site"} $ARGUMENTS -- "$FILE"
    - id: upload
      if: ${{ !cancelled() && steps.measure.outputs.site }}
      uses: actions/upload-pages-artifact@v4
      with:
        # Pages refuses a name that an earlier attempt has used.
        name: ${{ inputs.site }}-${{ github.run_attempt }}
        path: ${{ steps.measure.outputs.site }}
        retention-days: 7
