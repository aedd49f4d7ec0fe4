#!/usr/bin/env bash
# Runs each fuzz target for SECONDS (default 15), from the inputs that `make test` left in build/corpus.
set -euo pipefail
cd "$(dirname "$0")/.."

fuzz() {
  local log=build/fuzz-$1.log
  if FUZZ_TARGET=$1 build/asan/bin/fuzz -max_total_time="$2" -max_len=4096 -timeout=10 -rss_limit_mb=2048 \
    -artifact_prefix="build/fuzz-$1-" "build/corpus/$1" >"$log" 2>&1; then
    echo "fuzz $1: $(tail -n 1 "$log")"
  else
    tail -n 60 "$log"
    return 1
  fi
}
export -f fuzz

printf '%s\n' sdk grpc gamelift playfab allocator discovery frames config console import node token manifest chunks core |
  xargs -P "$(nproc)" -I{} bash -c "fuzz {} ${1:-15}"
