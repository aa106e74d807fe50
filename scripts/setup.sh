#!/bin/sh
# Installs what is missing for each named purpose: run, bench, test, node or race.
set -eu

if [ "$(uname -s)" != Linux ]; then
  echo "The sandbox needs Linux; use a virtual machine or WSL2." >&2
  exit 1
fi

manager=
for candidate in apt-get dnf pacman zypper apk; do
  if command -v "$candidate" >/dev/null; then manager=$candidate && break; fi
done

missing=
# need 'CHECK' PACKAGE [MANAGER:PACKAGE...]. Steps see only the system's programs, so the check does too.
need() {
  if PATH=/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin sh -c "$1" >/dev/null 2>&1; then return; fi
  package=$2
  shift 2
  for other in "$@"; do
    if [ "${other%%:*}" = "$manager" ]; then package=${other#*:}; fi
  done
  missing="$missing $package"
}

command -v bwrap >/dev/null || need false bubblewrap
need 'command -v python3' python3 pacman:python
for purpose in "$@"; do
  case $purpose in
  node)
    need 'command -v node' nodejs
    command -v npm >/dev/null || need false npm
    ;;
  test)
    need 'command -v chromium' 'chromium fonts-dejavu-core' dnf:chromium pacman:chromium zypper:chromium apk:chromium
    need 'command -v 7z || command -v 7zz' 7zip
    ;;
  bench)
    need 'command -v setpriv' util-linux apk:setpriv
    need 'command -v git' git
    need 'command -v curl' curl
    need 'test -d /etc/ssl/certs' ca-certificates
    need 'python3 -m pip --version' python3-pip pacman:python-pip apk:py3-pip
    need 'python3 -m venv --help' python3-venv
    ;;
  race) need 'echo "#include <stdlib.h>" | gcc -E -' 'gcc libc6-dev' dnf:gcc pacman:gcc zypper:gcc apk:build-base ;;
  esac
done
[ -n "$missing" ] || exit 0

if [ -z "$manager" ]; then
  echo "Install these packages, then try again:$missing" >&2
  exit 1
fi
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing with ${sudo:+sudo }$manager:$missing"
if [ -n "$sudo" ] && ! command -v sudo >/dev/null; then
  echo "There is no sudo here. Install those packages as root, then try again." >&2
  exit 1
fi
# shellcheck disable=SC2086 # $missing is a list of words
case $manager in
apt-get)
  $sudo apt-get update -qq
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
  ;;
dnf) $sudo dnf install -y $missing ;;
pacman) $sudo pacman -S --needed --noconfirm $missing ;;
zypper) $sudo zypper --non-interactive install $missing ;;
apk) $sudo apk add $missing ;;
esac
