#!/usr/bin/env bash
# The verify command of the project under test. Each file in tests/ is a test, named in TAP.
count=0 status=0
for file in tests/*.sh; do
  count=$((count + 1)) name=${file#tests/}
  # shellcheck source=/dev/null
  if (. "$file"); then
    echo "ok $count - ${name%.sh}"
  else
    echo "not ok $count - ${name%.sh}"
    status=1
  fi
done
echo "1..$count"
exit "$status"
