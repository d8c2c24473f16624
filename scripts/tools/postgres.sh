#!/usr/bin/env bash
# Installs the PostgreSQL servers that the tests run against.
set -euo pipefail
source "$(dirname "$0")/common.sh"

if ! { compgen -G '/usr/lib/postgresql/*/bin/initdb' || PATH=$tools/postgres/bin:$PATH command -v initdb; } >/dev/null; then
  apt postgresql || conda postgres postgresql
fi
system pgbouncer
