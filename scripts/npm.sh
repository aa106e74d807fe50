#!/bin/sh
# Installs the npm packages NAME@VERSION... into bin/tools/FOLDER, unless they are there.
set -eu
cd "$(dirname "$0")/.."
folder=bin/tools/$1
shift
for package; do
  [ -d "$folder/node_modules/${package%@*}" ] && continue
  scripts/setup.sh node
  echo "Installing with npm, into $folder: $*"
  mkdir -p "$folder"
  npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error "$@"
done
