#!/usr/bin/env bash
# Plays both terminals of a governed run, in a data directory that is thrown away.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/bin:$PATH
data=$(mktemp -d)
export CYBERBRAIN_DATA_DIR=$data
unset CYBERBRAIN_DB_PATH CYBERBRAIN_WORKSPACES_ROOT
run=
finish() {
  if [ -n "$run" ] && kill "$run" 2>/dev/null; then wait "$run" || true; fi
  rm -rf "$data"
}
trap finish EXIT

mkdir -p "$data/workspaces/report"
cp examples/report/roadmaps.json "$data/"
cp examples/report/report.py "$data/workspaces/report/"
cp README.md "$data/workspaces/report/document.md"

say() { printf '\n== %s\n' "$*"; }
indent() { sed "s/^/terminal $1 | /"; }
in_terminal() {
  local terminal=$1
  shift
  { echo "\$ $*" && "$@" 2>&1; } | indent "$terminal"
}
# Prints what the run has said since the last call, so the two terminals never mix.
shown=0
catch_up() {
  local lines
  lines=$(wc -l <"$data/run.log")
  head -n "$lines" "$data/run.log" | tail -n +$((shown + 1)) | indent 1
  shown=$lines
}

say "Terminal 1 runs examples/report on a copy of README.md. Terminal 2 decides."
command=(cyberbrain run --id report --scopes "shell,python,read_file" --approval-timeout 1h)
echo "\$ ${command[*]}" >"$data/run.log"
"${command[@]}" >>"$data/run.log" 2>&1 &
run=$!

denied=
while sleep 0.2 && kill -0 "$run" 2>/dev/null; do
  id=$(cyberbrain approvals pending | awk 'NR == 2 { print $1 }')
  [ -n "$id" ] || continue
  catch_up
  echo
  in_terminal 2 cyberbrain approvals show "$id"
  answer=y
  if [ -t 0 ]; then read -r -p "Approve this step? [y/N] " answer; fi
  case $answer in
  [yY]*) in_terminal 2 cyberbrain approvals approve "$id" ;;
  *) in_terminal 2 cyberbrain approvals deny "$id" --reason "declined in the demo" && denied=yes ;;
  esac
  echo
done
status=0
wait "$run" || status=$?
run=
catch_up
if [ "$status" != 0 ] && [ -z "$denied" ]; then exit "$status"; fi

say "A step that reaches outside its workspaces is refused, and nobody is asked."
if in_terminal 1 cyberbrain run --id overreach --scopes shell --approval-timeout 0; then
  echo "That should have been refused." >&2
  exit 1
fi

say "All of it is on record."
in_terminal 2 cyberbrain approvals history
in_terminal 2 cyberbrain audit verify
say "Next: docs/quickstart.md"
