#!/usr/bin/env bash
# Plays two matches on the example game, with `fleetctl dev` as the whole fleet. Usage: demo.sh [FOLDER OF PROGRAMS]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
bin=$(cd "${1:-$root/build/bin}" && pwd)

# A state folder of its own keeps this run apart from any other `fleetctl dev`.
XDG_STATE_HOME=$(mktemp -d)
export XDG_STATE_HOME
unset FLEET_DISCOVERY FLEET_TOKEN FLEET_TOKEN_FILE FLEET_APP
players=()

clean_up() {
  [[ ${#players[@]} -eq 0 ]] || kill "${players[@]}" 2>/dev/null || true
  kill "$dev" 2>/dev/null || true
  wait
  rm -rf "$XDG_STATE_HOME"
}

fleetctl() { "$bin/fleetctl" "$@"; }
step() { printf '\n== %s\n' "$*"; }
field() { awk -v key="$1" '$1 == key { print $2 }' <<<"$2"; }

await() {
  for _ in {1..300}; do
    fleetctl servers 2>/dev/null | grep -E "$1" >/dev/null && return
    sleep 0.1
  done
  echo "demo: no server came to match /$1/" >&2
  exit 1
}

# Connects a player to the address in an answer of fleetctl's.
play() {
  local reservation
  reservation=$(field reservationId "$2")
  "$bin/example-player" "$(field ip "$2")" "$(field port "$2")" "$1" "$reservation" </dev/null >/dev/null &
  players+=($!)
}

finish_match() {
  fleetctl console gs-1 end >/dev/null
  for player in "${players[@]}"; do wait "$player"; done
  players=()
  await 'ready +0/16'
}

step "Starting Discovery, and an agent around the example game"
"$bin/fleetctl" dev --listen 127.0.0.1:0 --port 0 --config "$root/fleet-config.example.json" -- "$bin/example-game" \
  > >(grep --line-buffered ' | ') &
dev=$!
trap clean_up EXIT
await ready

step "ann and bo each queue a ticket for a match of two"
fleetctl ticket --size 2 --player ann --key ann >/dev/null
play bo "$(fleetctl ticket --size 2 --player bo --wait)"
play ann "$(fleetctl ticket --size 2 --key ann --wait)"
await 'in_session +2/16'

step "cy's ticket accepts a match in progress, and gets one of its open seats: a backfill"
play cy "$(fleetctl ticket --size 2 --player cy --join-in-progress --wait)"
await ' 3/16'

step "di quick-joins: Discovery picks a server and holds a seat on it"
play di "$(fleetctl reserve --player di)"
await ' 4/16'
fleetctl servers

step "The match ends. The game calls Shutdown(), and the agent recycles it in place"
finish_match

step "A second match on the same server, allocated directly as a studio's own matchmaker would"
play eve "$(fleetctl allocate --context '{"roster": ["eve"]}')"
await 'in_session +1/16'
finish_match

step "Stopping, as a container would"
kill "$dev"
wait "$dev"
