#!/usr/bin/env bash
# Installs the PostgreSQL servers that the tests run against.
set -euo pipefail
source "$(dirname "$0")/common.sh"

# server NAME PACKAGE installs a server from conda-forge. PostgreSQL refuses to run as root, and
# the user that it then runs as cannot enter root's home, so root's copy lies outside it.
server() {
  if [[ $EUID != 0 ]]; then
    conda "$@"
    return
  fi
  local readable=/var/cache/onerow/tools
  tools=$readable conda "$@"
  if [[ -d $readable/$1 ]]; then ln -sfn "$readable/$1" "$tools/$1"; fi
}

if ! { compgen -G '/usr/lib/postgresql/*/bin/initdb' || PATH=$tools/postgres/bin:$PATH command -v initdb; } >/dev/null; then
  apt postgresql || server postgres postgresql
fi
# The oldest and the newest version that onerow supports.
server postgres-14 postgresql=14
server postgres-18 postgresql=18
system pgbouncer
