# A GitHub Actions workflow that keeps a community's board. Save it as .github/workflows/board.yml, put policy.toml at the
# top of the repository, make a branch named board, and have Pages serve its docs folder.
# People submit a row by a pull request that adds its zip, from `benchrow publish`, to submissions/.
name: board

on:
  pull_request:
    paths: ["submissions/**"]
  push:
    branches: [main]
    paths: ["submissions/**"]

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail, so that tee does not hide a failure

jobs:
  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      # The policy is the base branch's. Review by hand a pull request that changes more than submissions/.
      - uses: actions/checkout@v4
        with: {ref: "${{ github.base_ref }}", path: base, persist-credentials: false}
      - uses: actions/checkout@v4
        with: {path: proposed, persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install github.com/benchrow/benchrow/cmd/benchrow@latest
      - name: Verify the new and the changed rows
        run: |
          shopt -s nullglob
          rows=()
          for row in proposed/submissions/*; do
            diff -rq "$row" "base/${row#proposed/}" >/dev/null 2>&1 || rows+=("$row")
          done
          if ((${#rows[@]})); then
            benchrow verify "${rows[@]}" --policy base/policy.toml --markdown | tee -a "$GITHUB_STEP_SUMMARY"
          fi

  publish:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: board
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with: {path: main, persist-credentials: false}
      - uses: actions/checkout@v4
        with: {ref: board, path: board}
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install github.com/benchrow/benchrow/cmd/benchrow@latest
      - name: Add the rows that meet the policy
        run: |
          benchrow verify main/submissions/* --policy main/policy.toml
          benchrow publish main/submissions/* --out board/docs --add
          benchrow verify board/docs
      - name: Push the board
        run: |
          cd board
          touch docs/.nojekyll # serve the files as they are
          git add --all
          git diff --cached --quiet || git -c user.name=board -c user.email=board@localhost commit -m "Add rows"
          git push
