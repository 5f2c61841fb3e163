# shellcheck shell=bash
# Only a run writes to the file, so `autopilot status` leaves you where you are.
autopilot() {
  local file code worktree
  file=$(mktemp) || return
  AUTOPILOT_CD_FILE=$file command autopilot "$@" && code=0 || code=$?
  worktree=$(command cat "$file")
  command rm -f "$file"
  if [ "$code" -eq 0 ] && [ -d "$worktree" ]; then
    cd "$worktree" || return
  fi
  return "$code"
}
