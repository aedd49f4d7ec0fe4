#!/usr/bin/env bash
# Writes the OpenAPI files with the given print-openapi, and then the TypeScript types that come from Discovery's.
set -euo pipefail
printer=$(realpath "$1")
cd "$(dirname "$0")/.."

for name in discovery sdk; do
  document=$("$printer" "$name")
  tests/node_modules/.bin/prettier --parser json --no-bracket-spacing <<<"$document" >"docs/openapi/$name.json"
done
tests/node_modules/.bin/openapi-typescript docs/openapi/discovery.json --output docs/openapi/discovery.d.ts
