# Repeats the checks that a pull request's receipt names, on a machine that no agent has touched.
# autopilot's docs/ci.md has the set-up.
name: audit

# Never pull_request_target: the audit runs the branch's code.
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

      # A receipt is keyed by the head's tree, which GitHub's trial merge need not have.
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false

      # `audit` could fetch it too, but then the branch's code would run beside the token.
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
