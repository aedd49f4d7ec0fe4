#!/usr/bin/env bash
# Formatting, static checks and types. clang-tidy reads each file as the asan preset's Clang compiles it.
set -euo pipefail
cd "$(dirname "$0")/.."

files() { git ls-files -z --cached --others --exclude-standard "$@"; }

files '*.cpp' '*.h' | xargs -0 clang-format-19 --dry-run --Werror
files '*.sh' .ci/run | xargs -0 shellcheck
tests/node_modules/.bin/tsc -p src/service/page
files '*.cpp' | xargs -0 -P "$(nproc)" -n 1 clang-tidy-19 -p build/asan --quiet 2>&1 |
  { grep -v ' warnings\? generated\.$' || true; }
