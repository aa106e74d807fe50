#!/bin/sh
# Runs a program as an ordinary user. Under root that is nobody, who gets a copy
# of the tree, since the checkout may be in a folder that only root can enter.
set -eu
[ "$(id -u)" = 0 ] || exec "$@"

top=$(cd "$(dirname "$0")/.." && pwd -P)
here=$(pwd -P)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
mkdir "$copy/tree" "$copy/home"
tar -C "$top" --exclude=./.git --exclude=./bin/tools --exclude=./dist -cf - . | tar -C "$copy/tree" -xf -
[ ! -d "$top/bin/tools/mcp" ] || { mkdir -p "$copy/tree/bin/tools" && cp -r "$top/bin/tools/mcp" "$copy/tree/bin/tools/"; }
cp "$1" "$copy/program"
shift
chown -R 65534:65534 "$copy"
chmod 755 "$copy"
cd "$copy/tree${here#"$top"}"
# go test names a log in a folder of root's.
for argument; do
  shift
  case $argument in -test.testlogfile=*) ;; *) set -- "$@" "$argument" ;; esac
done
HOME="$copy/home" USER=nobody PATH="$(dirname "$(command -v bwrap)"):/usr/local/bin:/usr/bin:/bin" \
  setpriv --reuid=65534 --regid=65534 --clear-groups "$copy/program" "$@"
