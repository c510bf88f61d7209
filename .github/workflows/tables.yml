name: Regenerate the embedded tables

on:
  workflow_dispatch:
    inputs:
      runner:
        description: Label of the self-hosted runner whose GPU is measured
        default: gpu
        required: true
      percent:
        description: Share of the usual problems to measure
        default: "100"
        required: true
      budget:
        description: Seconds to measure for. Another run on the same commit goes on from there
        default: "7200"
        required: true
      allow_slower:
        description: Accept problems that get more than 5% slower
        type: boolean
        default: false

permissions:
  contents: read

concurrency: tables

jobs:
  measure:
    runs-on: [self-hosted, "${{ inputs.runner }}"]
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/build
      - uses: actions/cache/restore@v4
        id: earlier
        with:
          path: ${{ runner.temp }}/new.snapshot.db*
          key: tables-${{ inputs.runner }}-${{ github.sha }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: tables-${{ inputs.runner }}-${{ github.sha }}-
      - run: scripts/measure-tables "$RUNNER_TEMP/new.snapshot" "$PERCENT" --budget "$BUDGET"
        env:
          PERCENT: ${{ inputs.percent }}
          BUDGET: ${{ inputs.budget }}
      - uses: actions/cache/save@v4
        if: always() && steps.earlier.outcome == 'success'
        with:
          path: ${{ runner.temp }}/new.snapshot.db*
          key: ${{ steps.earlier.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v4
        with:
          name: snapshot
          path: ${{ runner.temp }}/new.snapshot

  regenerate:
    needs: measure
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: snapshot
          path: ${{ runner.temp }}
      - run: scripts/build
      - name: Regenerate and check
        shell: bash
        env:
          ALLOW_SLOWER: ${{ inputs.allow_slower && '--allow-slower' || '' }}
        run: |
          build/tiletune tables --out db/tables --snapshot "$RUNNER_TEMP/new.snapshot" \
            ${ALLOW_SLOWER:+"$ALLOW_SLOWER"} | tee "$RUNNER_TEMP/changes.txt"
          build/tiletune tables --out db/tables --check
      - name: Record the new answers for the tests
        run: |
          scripts/build
          tests/compatibility/record.py build 9b381d1 --refresh tables predictions
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git add db/tables tests/compatibility/releases
          git diff --cached --quiet && exit 0
          git switch --create "tables/$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message 'Regenerate the embedded tables'
          git push --set-upstream origin HEAD
          { echo '```'; head --lines 300 "$RUNNER_TEMP/changes.txt"; echo '```'; } |
            gh pr create --title 'Regenerate the embedded tables' --body-file -
