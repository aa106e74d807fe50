#!/bin/sh
# Runs each fuzz test for a time (30s). Go saves a find under testdata/fuzz, where it stays as a test.
set -eu
cd "$(dirname "$0")/.."
grep -rl '^func Fuzz' internal | while read -r file; do
  go test "./$(dirname "$file")" -run '^$' -fuzz . -fuzztime "${1:-30s}" -fuzzminimizetime 2s
done
