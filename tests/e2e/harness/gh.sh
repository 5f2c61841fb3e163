#!/usr/bin/env bash
# Stands in for gh, and keeps each pull request as a folder in $WORLD/github. Unlike GitHub it accepts a
# second one for a branch, so that a test sees the attempt. $WORLD/gh-trouble runs first, if it exists.
set -eu
# shellcheck source=/dev/null
[ ! -e "$WORLD/gh-trouble" ] || . "$WORLD/gh-trouble"

# An issue is the file $WORLD/issues/HOST/OWNER/NAME/NUMBER, which holds GraphQL's answer about it.
case "$1 $2" in
  'api graphql')
    # The arguments are --hostname HOST -f QUERY -f owner=OWNER -f name=NAME -F number=NUMBER.
    issue="$WORLD/issues/$4/${8#*=}/${10#*=}/${12#*=}"
    [ ! -e "$issue" ] || { echo "{\"data\":{\"repository\":{\"issue\":$(< "$issue")}}}" && exit; }
    echo "GraphQL: Could not resolve to an issue or pull request with that number." >&2 && exit 1
    ;;
  # A repository is private unless $WORLD/public lists it, and $WORLD/writers lists who has write access.
  'repo view')
    if grep -qsx "$3" "$WORLD/public"; then echo '{"isPrivate":false}'; else echo '{"isPrivate":true}'; fi
    exit
    ;;
  'api repos/'*/permission)
    if grep -qsx "$(basename "${2%/*}")" "$WORLD/writers"; then level='write'; else level='read'; fi
    echo "{\"permission\":\"$level\"}" && exit
    ;;
  'pr view')
    body=$(< "$WORLD/github/$3/body")
    body=${body//\\/\\\\} && body=${body//\"/\\\"} && body=${body//$'\t'/\\t}
    body=${body//$'\r'/\\r} && body=${body//$'\n'/\\n}
    printf '{"body":"%s"}\n' "$body" && exit
    ;;
  'issue close') echo "$5/$3" >> "$WORLD/closed" && exit ;;
esac

command="$1 $2" head='' base='' title='' number='' draft=false
while [ $# -gt 0 ]; do
  case $1 in
    --head) head=$2 ;;
    --base) base=$2 ;;
    --draft) draft=true ;;
    --title=*) title=${1#*=} ;;
    repos/*/pulls/*) number=${1##*/} ;;
  esac
  shift
done

cd "$WORLD/github"
case $command in
  'pr list')
    all=''
    for number in *; do
      [ -s "$number/url" ] || continue
      [ "$(< "$number/head")" = "$head" ] || continue
      all+="${all:+,}{\"number\":$number,\"url\":\"$(< "$number/url")\",\"state\":\"$(< "$number/state")\"}"
    done
    echo "[$all]"
    ;;
  'pr create')
    git -C "$WORLD/app.git" rev-parse --verify "refs/heads/$head" > /dev/null
    number=1
    # Making the folder claims the number, since two runs may ask at once.
    until mkdir "$number" 2> /dev/null; do
      [ -d "$number" ]
      number=$((number + 1))
    done
    cd "$number"
    cat > body
    echo "$head" > ./head
    echo "$base" > base
    echo "$title" > title
    echo "$draft" > draft
    echo OPEN > state
    echo "https://github.example/acme/app/pull/$number" > url
    cat url
    ;;
  'api -X')
    # The request is {"body":"TEXT"}. printf knows each of JSON's escapes in the text, except that of a quote.
    request=$(cat) && text=${request:9:-2}
    printf '%b' "${text//\\\"/\"}" > "$number/body"
    ;;
  *) echo "the fake gh knows no \`$command\`" >&2 && exit 1 ;;
esac
