# Takes an issue to a pull request when someone with write access labels it `autopilot`.
# For the set-up and the risks, see "GitHub Actions" in autopilot's docs/scripting.md.
name: autopilot

on:
  issues:
    types: [labeled]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  # The triage role and an issue form can set a label too, so check that the sender has write access.
  authorize:
    if: github.event.label.name == 'autopilot'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - name: Require write access of whoever set the label
        env:
          GH_TOKEN: ${{ github.token }}
          SENDER: ${{ github.event.sender.login }}
        run: |
          access=$(gh api "repos/$GITHUB_REPOSITORY/collaborators/$SENDER/permission" --jq .permission)
          case $access in
            admin | write) ;;
            *) echo "::error::$SENDER has no write access" && exit 1 ;;
          esac

  run:
    needs: authorize
    runs-on: ubuntu-latest
    timeout-minutes: 180
    concurrency: autopilot-issue-${{ github.event.issue.number }}
    permissions:
      contents: write # the branch and the receipt
      pull-requests: write
      issues: read
    steps:
      - name: Install autopilot and Claude Code
        env:
          SOURCE_URL: ${{ vars.DRIVER_SOURCE_URL }}
          SOURCE_COMMIT: ${{ vars.DRIVER_SOURCE_COMMIT }}
        run: |
          cargo install --locked --git "${SOURCE_URL:?}" --rev "${SOURCE_COMMIT:?}" autopilot-cli
          npm install --global @anthropic-ai/claude-code@2.1.358

      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false

      # Set up your project's toolchain here.

      # The author can edit the issue after it was labelled. Stop if the text has changed since.
      - name: Refuse an issue that was edited since
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.issue.number }}
        run: |
          labelled=$(jq -c '.issue | [.title, .body]' "$GITHUB_EVENT_PATH")
          now=$(gh api "repos/$GITHUB_REPOSITORY/issues/$NUMBER" | jq -c '[.title, .body]')
          if [ "$now" != "$labelled" ]; then
            echo '::error::the issue was edited after it was labelled; read it, and set the label again'
            exit 1
          fi

      # Only the URL is passed on. autopilot reads the issue through gh.
      - name: Run
        env:
          ISSUE_URL: ${{ github.event.issue.html_url }}
          GH_TOKEN: ${{ github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          AUTOPILOT_BILLING: api
          AUTOPILOT_MAX_COST_USD: '20'
          AUTOPILOT_MAX_WAIT: 10m
        run: |
          gh auth setup-git
          git config --global user.name 'github-actions[bot]'
          git config --global user.email '41898282+github-actions[bot]@users.noreply.github.com'
          autopilot --full --action hold "$ISSUE_URL"

      # To use a GitHub App's token, make it here and give it to the next step. It expires after an hour, so a token
      # that was made before the run might not last until the push.

      - name: Deliver
        env:
          ISSUE_URL: ${{ github.event.issue.html_url }}
          GH_TOKEN: ${{ github.token }}
          # An agent is called again only if the base was rewritten and the work then fails its checks.
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          AUTOPILOT_BILLING: api
          AUTOPILOT_MAX_COST_USD: '20'
          AUTOPILOT_MAX_WAIT: 10m
        run: autopilot --full --action pr "$ISSUE_URL"

      - name: Show the receipt, or why there is no pull request
        if: ${{ !cancelled() }}
        env:
          NUMBER: ${{ github.event.issue.number }}
        # A run that could not start has no receipt. The job has already failed in that case.
        run: autopilot handover --name "issue-$NUMBER" >> "$GITHUB_STEP_SUMMARY" || true
