#!/usr/bin/env bash
# Installs what the tests and the linters need and this machine lacks. Run it again at no cost.
set -euo pipefail

scripts=$(dirname "$0")/tools
source "$scripts/common.sh"

# azurite VERSION installs Microsoft's emulator of Azure Storage, which only npm has.
azurite() {
  local prefix=$tools/azurite
  if [[ -f $prefix/.version && $(<"$prefix/.version") == "$1" ]]; then return; fi
  if ! command -v npm >/dev/null; then
    leave_out azurite "needs Node.js and npm"
    return
  fi
  echo "Installing into $prefix: azurite $1" >&2
  npm install --global --prefix "$prefix" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error "azurite@$1"
  echo "$1" >"$prefix/.version"
}

mkdir -p "$tools"
rm -f "$left_out"
programs=(golangci-lint=2.12 temporalio-cli docker-compose seaweedfs)
case ${1:-test} in
test)
  conda bin "${programs[@]}"
  conda iceberg python=3.13 pyiceberg=0.11 packaging pyarrow sqlalchemy psycopg2 boto3 python-duckdb thrift
  conda delta python=3.12 deltalake=1.5 pyarrow
  conda glue python=3.13 moto=5.1
  pypi tpch tpchgen-cli==4.0.0
  pypi airflow apache-airflow-core==3.4.1
  azurite 3.35.0
  system chromium
  "$scripts/postgres.sh"
  "$scripts/kafka.sh"
  "$scripts/interop.sh"
  ;;
bench)
  pypi peers duckdb==2.0.1 deltalake==1.8.0 pyarrow
  ;;
lint)
  ONEROW_REQUIRE_TOOLS=1
  conda bin "${programs[@]}"
  conda python-lint ruff=0.16 mypy=2.3
  if [[ ! -x $tools/go/bin/workflowcheck ]]; then
    GOBIN=$tools/go/bin go install go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0
  fi
  ;;
*)
  echo "usage: $0 [test|bench|lint]" >&2
  exit 2
  ;;
esac
