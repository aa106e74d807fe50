#!/bin/sh
# Writes an archive and a .deb for each architecture, and their checksums, to dist.
# make dist calls it with the command that builds.
set -eu
cd "$(dirname "$0")/.."
top=$PWD
umask 022
if [ ! -x bin/tools/nfpm ]; then
  echo "Installing nfpm into bin/tools"
  GOBIN=$top/bin/tools go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.46.0
fi
VERSION=$(bin/cyberbrain --version | cut -d' ' -f2)
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export VERSION SOURCE_DATE_EPOCH

rm -rf dist
stage=dist/cyberbrain-$VERSION
share=$stage/share
# Nothing goes in share/cyberbrain: under ~/.local, that is the data directory.
mkdir -p "$share/man/man1" "$share/bash-completion/completions" "$share/zsh/vendor-completions" "$share/fish/vendor_completions.d" "$share/doc/cyberbrain"
go run ./scripts/manual "$share/man/man1"
gzip -9n "$share"/man/man1/*
bin/cyberbrain completion bash >"$share/bash-completion/completions/cyberbrain"
bin/cyberbrain completion zsh >"$share/zsh/vendor-completions/_cyberbrain"
bin/cyberbrain completion fish >"$share/fish/vendor_completions.d/cyberbrain.fish"
cp -R README.md CHANGELOG.md .env.example docs examples packaging/bwrap.apparmor "$share/doc/cyberbrain"
install -Dm644 packaging/cyberbrain.service "$stage/lib/systemd/user/cyberbrain.service"

for arch in amd64 arm64; do
  GOOS=linux GOARCH=$arch env "$@" -o "$stage/bin/cyberbrain" ./cmd/cyberbrain
  tar -C dist --exclude="${stage#dist/}/lib" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -czf "$stage-linux-$arch.tar.gz" "${stage#dist/}"
  (cd "$stage" && ARCH=$arch "$top/bin/tools/nfpm" package --config "$top/packaging/nfpm.yaml" --packager deb --target "$top/dist")
done
rm -r "$stage"
cd dist
sha256sum -- *.tar.gz *.deb >SHA256SUMS
