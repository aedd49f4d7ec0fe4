#!/usr/bin/env bash
# Writes Discovery's OpenAPI file with the given print-openapi, and then the TypeScript types that come from it.
set -euo pipefail
document=$("$1")
cd "$(dirname "$0")/.."

tests/node_modules/.bin/prettier --parser json --no-bracket-spacing <<<"$document" >docs/openapi/discovery.json
tests/node_modules/.bin/openapi-typescript docs/openapi/discovery.json --output docs/openapi/discovery.d.ts
