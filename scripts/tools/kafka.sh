#!/usr/bin/env bash
# Installs what the stream tests run against.
set -euo pipefail
source "$(dirname "$0")/common.sh"

version=4.4.0

system kcat
# Kafka needs Java 17, and the tests run Java programs from their source.
if ! [[ $(javac -version 2>&1) =~ javac\ (1[7-9]|[2-9][0-9]) ]]; then conda java openjdk=21; fi
maven kafka "org.apache.kafka:kafka_2.13:$version" "org.apache.kafka:kafka-streams:$version" org.slf4j:slf4j-simple:1.7.36
