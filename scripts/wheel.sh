#!/usr/bin/env bash
# Builds a Python wheel that carries the program, in dist/. ONEROW_WHEEL_BINARY names a program that is already built.
set -euo pipefail
cd "$(dirname "$0")/.."

export GOOS=${GOOS:-$(go env GOOS)} GOARCH=${GOARCH:-$(go env GOARCH)}
if [[ -z ${ONEROW_WHEEL_BINARY-} ]]; then
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  read -ra flags <<<"${BUILD_FLAGS-}"
  export ONEROW_WHEEL_BINARY=$folder/onerow
  CGO_ENABLED=0 go build ${flags[@]+"${flags[@]}"} -o "$ONEROW_WHEEL_BINARY" ./cmd/onerow
fi
"${PYTHON:-python3}" -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "${WHEEL_DIR:-dist}" ./python
ls "${WHEEL_DIR:-dist}"/onerow-*.whl
