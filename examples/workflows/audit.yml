# Repeats the checks that a pull request's receipt names, on a machine that no agent has touched.
# For the set-up, see "GitHub Actions" in autopilot's docs/scripting.md.
name: audit

# Do not use pull_request_target here, because the audit runs the branch's code.
on: pull_request

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  audit:
    # autopilot names its branches feature/…, and pushes each receipt to the repository that has the branch.
    if: startsWith(github.head_ref, 'feature/') && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - name: Install autopilot
        env:
          SOURCE_URL: ${{ vars.DRIVER_SOURCE_URL }}
          SOURCE_COMMIT: ${{ vars.DRIVER_SOURCE_COMMIT }}
        run: cargo install --locked --git "${SOURCE_URL:?}" --rev "${SOURCE_COMMIT:?}" autopilot-cli

      # Check out the head. A receipt matches the head's files, and GitHub's trial merge may have other files.
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false

      # Fetch the receipt in a step of its own, so that the step that runs the branch's code needs no token.
      - name: Fetch the receipt
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          ref=refs/autopilot/receipts/$(git rev-parse 'HEAD^{tree}')
          git -c credential.helper='!gh auth git-credential' fetch origin "$ref:$ref" ||
            echo '::warning::no receipt could be fetched for this tree'

      # Set up your project's toolchain here.

      - name: Audit
        run: autopilot audit --rerun | tee -a "$GITHUB_STEP_SUMMARY"
