# scripts/dist.sh runs nfpm in the folder that it has staged.
name: cyberbrain
arch: ${ARCH}
version: ${VERSION}
section: utils
maintainer: cyberbrain maintainers
description: |
  Let scripts and AI agents work on your machine while you stay in charge
  Every action passes one gate: scope, policy, your approval, a Bubblewrap
  sandbox and an audit trail.
depends:
  - bubblewrap (>= 0.8.0)
recommends:
  - python3
  - git
  - ca-certificates
suggests:
  - bash-completion
  - chromium
  - python3-pip
contents:
  - {src: bin, dst: /usr/bin, type: tree}
  - {src: lib, dst: /usr/lib, type: tree}
  - {src: share, dst: /usr/share, type: tree}
