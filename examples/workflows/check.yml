# Puts each pull request through autopilot's gate, whoever wrote it. It needs no agent and no secret.
# For the set-up, see "GitHub Actions" in autopilot's docs/scripting.md.
name: check

# Do not use pull_request_target here, because the check runs the branch's code.
on: pull_request

permissions:
  contents: read

concurrency:
  group: check-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - name: Install autopilot
        env:
          SOURCE_URL: ${{ vars.DRIVER_SOURCE_URL }}
          SOURCE_COMMIT: ${{ vars.DRIVER_SOURCE_COMMIT }}
        run: cargo install --locked --git "${SOURCE_URL:?}" --rev "${SOURCE_COMMIT:?}" autopilot-cli

      # This checks out GitHub's trial merge, so the base's latest settings judge the branch. The check needs the
      # whole history, in order to find the base.
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false

      # Set up your project's toolchain here.

      # --trust gives the branch's code this job's variables. Leave it out if you add a secret to the job.
      - name: Check
        env:
          BASE: ${{ github.base_ref }}
        run: autopilot check --trust --base "$BASE" | tee -a "$GITHUB_STEP_SUMMARY"
