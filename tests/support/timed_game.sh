#!/usr/bin/env bash
# A game whose matches last MATCH_SECONDS, one for each start. It writes when each begins and ends to the file LEDGER.
set -eu

call() {
  exec 3<>"/dev/tcp/127.0.0.1/$AGONES_SDK_HTTP_PORT"
  printf '%s %s HTTP/1.1\r\nHost: sdk\r\nContent-Length: 0\r\n\r\n' "$1" "$2" >&3
}
post() { call POST "$1" && read -r _ <&3; }

post /ready
call GET /watch/gameserver
while read -r line <&3 && [[ ! $line =~ allocation-id\":\"([0-9a-f-]+) ]]; do :; done
match=${BASH_REMATCH[1]}
echo "began $match" >>"$LEDGER"
sleep "$MATCH_SECONDS"
echo "ended $match" >>"$LEDGER"
post /shutdown
exec sleep 1000
