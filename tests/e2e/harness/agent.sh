#!/usr/bin/env bash
# A scripted agent that speaks Claude Code's stream. The nth call of a role runs the role's nth step from
# $WORLD/script, and the last step repeats. A step is bash, with the functions below at hand.
# shellcheck disable=SC2317,SC2329 # The steps call them.

role=$AUTOPILOT_ROLE task=${AUTOPILOT_TASK:-} cost=0.25 text=Done. reply='' findings='' verdicts=''

## Edits

feature() {
  local name=feat_${task:-all}
  echo "$name() { echo works; }" > "$name.sh"
  mkdir -p tests
  echo ". ./$name.sh && [ \"\$($name)\" = works ]" > "tests/$name.sh"
}
break_add() { echo "add() { echo 0; }" > add.sh; }
mend_add() { git show "$AUTOPILOT_BASE:add.sh" > add.sh; }

## Answers

answer() { reply=$1; }
say() { text=$1; }
finds() { findings+="${findings:+,}{\"severity\":\"$1\",\"title\":\"$2\",\"detail\":\"add.sh:1 fails\",\"check\":\"${3:-}\"}"; }
rules() { verdicts+="${verdicts:+,}{\"id\":\"$1\",\"action\":\"$2\",\"reason\":\"taste\"}"; }
resolve() {
  local line id all=''
  while read -r line; do
    case $line in
      '"id":'*) id=${line#*: } ;;
      '"status": "open"'*) all+="${all:+,}{\"id\":$id\"status\":\"$1\",\"note\":\"as asked\"}" ;;
    esac
  done < .autopilot/feedback.json
  reply="{\"resolutions\":[$all]}"
}

## Endings

emit() { printf '%s\n' "$1"; }
result() { emit "{\"type\":\"result\",\"num_turns\":1,\"total_cost_usd\":$cost,$1}"; }
succeed() {
  case $role in
    *review* | cross | adversary) [ -n "$reply" ] || reply="{\"findings\":[$findings],\"verdicts\":[$verdicts]}" ;;
  esac
  emit "{\"type\":\"assistant\",\"message\":{\"content\":[{\"type\":\"text\",\"text\":\"$text\"}]}}"
  result "\"subtype\":\"success\",\"is_error\":false,\"result\":\"$text\",\"structured_output\":${reply:-null}"
}
# fail FIELDS [STATUS]
fail() {
  result "\"is_error\":true,$1"
  exit "${2:-1}"
}
# api_error KIND [DETAIL]
api_error() {
  cost=0
  emit "{\"type\":\"assistant\",\"error\":\"$1\",\"message\":{\"content\":[]}}"
  fail "\"subtype\":\"success\",\"terminal_reason\":\"api_error\",\"api_error\":\"${2:-}\",\"result\":\"API error\""
}
# window STATUS USED SECONDS: reports a subscription window, and notes its reset in $WORLD/resets.
window() {
  local at=$(($(date +%s) + $3))
  echo "$at" > "$WORLD/resets"
  emit "{\"type\":\"rate_limit_event\",\"rate_limit_info\":{\"status\":\"$1\",\"utilization\":$2,\"resetsAt\":$at}}"
}
usage_limit() {
  window rejected 1 "$1"
  api_error rate_limit usage_limit_reached
}
starts_tool() {
  emit '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{"command":"make all"}}]}}'
}

## Meeting the test

told() { grep -qF -- "$1" "$call/prompt"; }
reach() { echo $$ > "$WORLD/$1"; }
await() { until [ -e "$WORLD/$1" ]; do sleep 0.05; done; }
hang() {
  reach hanging
  exec sleep 600
}

## The call

# Takes the lowest free number after a prefix, also against a call that runs alongside.
claim() {
  number=1
  until [ ! -e "$1$number" ] && (set -C && : > "$1$number") 2> /dev/null; do number=$((number + 1)); done
}
claim "$WORLD/calls/claimed-"
call=$WORLD/calls/$number
mkdir "$call"
cat > "$call/prompt"
env > "$call/env"
printf '%s\n' "$@" > "$call/args"
date +%s > "$call/began"
echo "$role" > "$call/role"
emit '{"type":"system","subtype":"init"}'

key=$role
[ ! -e "$WORLD/script/$role:$task.1" ] || key=$role:$task
if [ -e "$WORLD/script/$key.1" ]; then
  claim "$WORLD/script/$key.taken-"
  until [ -e "$WORLD/script/$key.$number" ]; do number=$((number - 1)); done
  # shellcheck source=/dev/null
  . "$WORLD/script/$key.$number"
else
  case $role in
    worker) feature ;;
    fixer) echo "$number" >> fixes.txt && resolve fixed ;;
    research) answer '{"markdown":"# Research\n\nadd.sh holds the arithmetic.\n"}' ;;
    plan) answer '{"markdown":"# Plan\n\n## Task 1: First feature\n\n## Task 2: Second feature\n"}' ;;
  esac
fi
succeed
