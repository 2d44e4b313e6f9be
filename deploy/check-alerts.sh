#!/bin/sh
# Checks that each alert fires and stays quiet when it should. Needs promtool, from Prometheus.
set -eu
cd "$(dirname "$0")/monitoring"

promtool check rules --lint-fatal alerts.yml
promtool test rules alerts_test.yml
