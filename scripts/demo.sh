#!/usr/bin/env bash
# Deploys the example game onto a node, and releases a second version during a match. Usage: demo.sh [FOLDER OF PROGRAMS]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
bin=$(cd "${1:-$root/build/bin}" && pwd)

# A state folder of its own keeps this run apart from any other `fleetctl dev`.
work=$(mktemp -d)
export XDG_STATE_HOME=$work
unset FLEET_DISCOVERY FLEET_TOKEN FLEET_TOKEN_FILE FLEET_APP
players=()

clean_up() {
  [[ ${#players[@]} -eq 0 ]] || kill "${players[@]}" 2>/dev/null || true
  kill "$dev" 2>/dev/null || true
  wait
  rm -rf "$work"
}

fleetctl() { "$bin/fleetctl" "$@"; }
step() { printf '\n== %s\n' "$*"; }
field() { awk -v key="$1" '$1 == key { print $2 }' <<<"$2"; }

# Waits until a command of fleetctl's prints something.
await() {
  for _ in {1..400}; do
    fleetctl "$1" 2>/dev/null | grep -E "$2" >/dev/null && return
    sleep 0.1
  done
  echo "demo: fleetctl $1 never came to match /$2/" >&2
  exit 1
}

# Leaves the game in a folder, as a studio's CI would, and writes the deployment for it.
build() {
  install -D "$bin/example-game" "$work/dist/example-game"
  echo "$1" >"$work/dist/VERSION"
  cat >"$work/arena.json" <<END
{
  "name": "arena",
  "version": "$1",
  "build": {"folder": "./dist"},
  "command": ["./example-game", "{port}"],
  "config": $(cat "$root/fleet-config.example.json"),
  "scale": {"ready": 0, "max": 4, "downAfterSeconds": 1},
  "rollout": {"trialSeconds": 2}
}
END
}

# Connects a player to the address in an answer of fleetctl's.
play() {
  local reservation
  reservation=$(field reservationId "$2")
  "$bin/example-player" "$(field ip "$2")" "$(field port "$2")" "$1" "$reservation" </dev/null >/dev/null &
  players+=($!)
}

step "Starting Discovery and a node, and deploying version 1.0 from a folder. One server starts, to show that it works"
build 1.0
"$bin/fleetctl" dev --listen 127.0.0.1:0 --port 0 --deploy "$work/arena.json" > >(grep --line-buffered ' | ') &
dev=$!
trap clean_up EXIT
await deployments complete

step "Nobody plays, and the file asks for no ready server, so the fleet goes down to none"
await nodes ' 0/16'

step "ann and bo each queue a ticket for a match of two, and a server is started for them"
fleetctl ticket --size 2 --player ann --key ann >/dev/null
match=$(fleetctl ticket --size 2 --player bo --wait)
server=$(field serverId "$match")
play bo "$match"
play ann "$(fleetctl ticket --size 2 --key ann --wait)"
await servers 'in_session +2/16'

step "cy's ticket accepts a match in progress, and gets an open seat: a backfill. di quick-joins, and a seat is held"
play cy "$(fleetctl ticket --size 2 --player cy --join-in-progress --wait)"
await servers ' 3/16'
play di "$(fleetctl reserve --player di)"
await servers ' 4/16'
fleetctl logs "$server"

step "Version 2.0 is released during the match. The old server plays on, and takes no new match"
build 2.0
fleetctl deploy "$work/arena.json" 2>&1
await servers retiring
fleetctl servers

step "A studio's own matchmaker asks for a server, and gets the new version"
fleetctl allocate --wait-ms 30000 --context '{"roster": ["eve"]}' --json

step "The first match ends. Its server leaves, which completes the rollout"
fleetctl console "$server" end >/dev/null
for player in "${players[@]}"; do wait "$player"; done
players=()
fleetctl deploy "$work/arena.json" --wait 2>&1
fleetctl deployments

step "Stopping it all"
fleetctl recycle --force "$(fleetctl servers | awk '$2 == "in_session" { print $1 }')" >/dev/null
kill "$dev"
wait "$dev"
