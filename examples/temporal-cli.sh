#!/bin/sh
# Starts onerow's workflows with Temporal's own CLI, which needs neither onerow nor credentials
# for the data. It needs a cluster (TEMPORAL_ADDRESS) and an "onerow worker".
set -eu
cd "$(dirname "$0")"
queue=${ONEROW_TASK_QUEUE:-onerow}

temporal workflow execute --task-queue "$queue" --type Deduplicate --input-file actions/orders.json --output json
temporal workflow execute --task-queue "$queue" --type Pipeline --input-file pipelines/orders.json --output json
