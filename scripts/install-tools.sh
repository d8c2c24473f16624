#!/usr/bin/env bash
# Installs what the tests and the linters need and this machine lacks. Run it again at no cost.
set -euo pipefail

tools=${ONEROW_TOOLS:?run this through make, which sets ONEROW_TOOLS}

# conda NAME PACKAGE... makes the environment NAME, unless it was made with just these packages.
conda() {
  local name=$1 action=create
  local prefix=$tools/$name
  shift
  if [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]]; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "The tests need $*." >&2
    echo "They are installed with micromamba, which is not on PATH. Get it from your package manager" >&2
    echo "(brew install micromamba, dnf install micromamba), or as Mamba's installation guide says." >&2
    exit 1
  fi
  if [[ -d $prefix/conda-meta ]]; then action=install; fi
  echo "Installing into $prefix: $*" >&2
  micromamba "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/.packages"
}

# apt PACKAGE fails where there is no apt, or no way to be root.
apt() {
  local as_root=(env)
  if [[ $EUID != 0 ]]; then as_root=(sudo env); fi
  command -v apt-get >/dev/null && command -v "${as_root[0]}" >/dev/null &&
    echo "Installing $1 with apt" >&2 &&
    "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$1"
}

postgres() {
  local path=$tools/postgres/bin:$PATH
  if ! { compgen -G '/usr/lib/postgresql/*/bin/initdb' || PATH=$path command -v initdb; } >/dev/null; then
    apt postgresql || conda postgres postgresql
  fi
}

# system PROGRAM installs a program that conda-forge does not have.
system() {
  if ! PATH=$PATH:/usr/sbin command -v "$1" >/dev/null && ! apt "$1"; then
    echo "The tests need $1. Get it from your package manager, such as: brew install $1" >&2
    exit 1
  fi
}

# azurite VERSION installs Microsoft's emulator of Azure Storage, which only npm has.
azurite() {
  local prefix=$tools/azurite
  if [[ -f $prefix/.version && $(<"$prefix/.version") == "$1" ]]; then return; fi
  if ! command -v npm >/dev/null; then
    echo "The tests need azurite, which needs Node.js and npm. Get them from your package manager, such as: brew install node" >&2
    exit 1
  fi
  echo "Installing into $prefix: azurite $1" >&2
  npm install --global --prefix "$prefix" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error "azurite@$1"
  echo "$1" >"$prefix/.version"
}

conda bin golangci-lint=2.12 temporalio-cli docker-compose seaweedfs
case ${1:-test} in
test)
  conda iceberg python=3.13 pyiceberg=0.11 packaging pyarrow sqlalchemy psycopg2 boto3 python-duckdb
  conda delta python=3.12 deltalake=1.5 pyarrow
  conda glue python=3.13 moto=5.1
  azurite 3.35.0
  postgres
  system pgbouncer
  system kcat
  system chromium
  ;;
lint)
  if [[ ! -x $tools/go/bin/workflowcheck ]]; then
    GOBIN=$tools/go/bin go install go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0
  fi
  ;;
*)
  echo "usage: $0 [test|lint]" >&2
  exit 2
  ;;
esac
