#!/usr/bin/env bash
# A game with one match for each start, which writes its id to a replay and gives it as its result. The match lasts
# MATCH_SECONDS, or until the file ENDINGS/ID exists. The file LEDGER gets a line for each replay and each end.
set -eu

call() {
  local body=${3:-}
  exec 3<>"/dev/tcp/127.0.0.1/$AGONES_SDK_HTTP_PORT"
  printf '%s %s HTTP/1.1\r\nHost: sdk\r\nContent-Length: %s\r\n\r\n%s' "$1" "$2" "${#body}" "$body" >&3
}
post() { call POST "$@" && read -r _ <&3; }

post /ready
if [[ -n ${EXITS_AFTER:-} ]]; then
  sleep "$EXITS_AFTER"
  exit 1
fi
call GET /watch/gameserver
while read -r line <&3 && [[ ! $line =~ allocation-id\":\"([0-9a-f-]+) ]]; do :; done
match=${BASH_REMATCH[1]}

if echo "$match" >"$match.replay"; then echo "recorded $match" >>"$LEDGER"; fi
if [[ -n ${EARLY_RESULT:-} ]]; then call PUT "/v1/sessions/$match/result" "{\"result\": \"$EARLY_RESULT\"}"; fi
if [[ -n ${MATCH_SECONDS:-} ]]; then
  sleep "$MATCH_SECONDS"
else
  until [[ -e $ENDINGS/$match ]]; do sleep 0.1; done
fi
call PUT "/v1/sessions/$match/result" "{\"result\": \"$match\"}" && read -r _ <&3
echo "ended $match" >>"$LEDGER"
post /shutdown
exec sleep 1000
