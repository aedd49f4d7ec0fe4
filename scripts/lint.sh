#!/usr/bin/env bash
# Formatting, static checks and types. clang-tidy reads the code as the asan preset compiles it.
set -euo pipefail
cd "$(dirname "$0")/.."

files() { git ls-files -z --cached --others --exclude-standard "$@"; }

files '*.cpp' '*.h' | xargs -0 clang-format-19 --dry-run --Werror
files '*.js' '*.ts' | xargs -0 tests/node_modules/.bin/prettier --check --log-level warn
files '*.sh' .ci/run | xargs -0 shellcheck
tests/node_modules/.bin/tsc -p src/service/page
tests/node_modules/.bin/tsc -p examples/node-game
tests/node_modules/.bin/tsc -p examples/backend
run-clang-tidy-19 -p build/asan -quiet '^(?!.*/(simdjson\.dir/|boost\.dir/|embedded_))' >build/clang-tidy.log 2>&1 ||
  { cat build/clang-tidy.log; exit 1; }
