#!/bin/sh
# Lints and type-checks all code. Missing linters are installed into bin/tools.
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/bin/tools
PATH=$tools:$tools/conda/bin:$PATH

if ! golangci-lint version 2>/dev/null | grep -q 'version 2\.15\.'; then
  echo "Installing golangci-lint into bin/tools"
  GOBIN=$tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
  hash -r
fi
if ! { ruff --version && mypy --version && shellcheck --version; } >/dev/null 2>&1; then
  if ! command -v micromamba >/dev/null; then
    echo "Install ruff, mypy and shellcheck, or micromamba to fetch them." >&2
    exit 1
  fi
  echo "Installing ruff, mypy and shellcheck into bin/tools"
  micromamba create -q -y -p "$tools/conda" -c conda-forge ruff mypy shellcheck
  hash -r
fi
scripts/npm.sh node eslint@9 @eslint/js@9 globals@16
export NODE_PATH="$tools/node/node_modules"

set -x
go vet ./...
golangci-lint run ./...
"$NODE_PATH/.bin/eslint" .
ruff check .
ruff format --check .
mypy
shellcheck scripts/*.sh .ci/run
