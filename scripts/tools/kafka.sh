#!/usr/bin/env bash
# Installs what the stream tests run against.
set -euo pipefail
source "$(dirname "$0")/common.sh"

system kcat
