#!/usr/bin/env bash
# Formatting, static checks and types. clang-tidy reads the code as the asan preset compiles it.
set -euo pipefail
cd "$(dirname "$0")/.."

files() { git ls-files -z --cached --others --exclude-standard "$@"; }

files '*.cpp' '*.h' | xargs -0 clang-format-22 --dry-run --Werror
files '*.js' '*.ts' ':!docs/openapi' | xargs -0 tests/node_modules/.bin/prettier --check --log-level warn
files '*.sh' .ci/run deploy/debian deploy/machines-aws | xargs -0 shellcheck
tests/node_modules/.bin/openapi-typescript docs/openapi/discovery.json --output docs/openapi/discovery.d.ts --check ||
  { echo "run \`make openapi\`"; exit 1; }
# The package named typescript is an older one, whose API openapi-typescript needs.
for project in src/service/page examples/node-game examples/backend; do
  tests/node_modules/typescript-native/bin/tsc -p "$project"
done
for script in examples/godot/*.gd; do godot3-server --quiet --path examples/godot --check-only --script "${script##*/}"; done
not_ours='simdjson\.dir/|boost\.dir/|embedded_|precompiled_.\.dir/'
run-clang-tidy-22 -p build/asan -quiet "^(?!.*/($not_ours))" >build/clang-tidy.log 2>&1 ||
  { cat build/clang-tidy.log; exit 1; }
