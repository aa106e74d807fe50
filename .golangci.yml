version: "2"

formatters:
  enable: [gofmt]

linters:
  enable: [depguard, errorlint, unconvert, unparam, usestdlibvars, bodyclose, copyloopvar]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Refusals are whole sentences, and their wording is part of the interface.
      - linters: [staticcheck]
        text: "ST1005"
  settings:
    errcheck:
      exclude-functions: ["(*database/sql.Tx).Rollback"]
    # Imports point down; docs/architecture.md lists the layers.
    depguard:
      rules:
        only-main-uses-the-cli:
          files: ["**/internal/**", "!**/internal/cli/**"]
          deny: [{ pkg: cyberbrain/internal/cli }]
        only-the-cli-uses-the-doors:
          files: ["**/internal/**", "!**/internal/{cli,roadmap,brainstem,mcp,doctor}/**"]
          deny:
            - { pkg: cyberbrain/internal/roadmap }
            - { pkg: cyberbrain/internal/brainstem }
            - { pkg: cyberbrain/internal/mcp }
            - { pkg: cyberbrain/internal/doctor }
        below-the-gate:
          files: ["**/internal/{policy,approvals,sandbox,workspace,audit,store,action,settings,text,secrets,units,hint}/**"]
          deny:
            - { pkg: cyberbrain/internal/gate }
            - { pkg: cyberbrain/internal/model }
        the-base:
          files: ["**/internal/{audit,store,action,settings,text,secrets,units,hint}/**"]
          deny:
            - { pkg: cyberbrain/internal/policy }
            - { pkg: cyberbrain/internal/approvals }
            - { pkg: cyberbrain/internal/workspace }
        below-the-audit:
          files: ["**/internal/{store,action,settings,text,secrets,units,hint}/**"]
          deny: [{ pkg: cyberbrain/internal/audit }]
        only-the-gate-uses-the-sandbox:
          files: ["**/internal/**", "!**/internal/{gate,sandbox}/**"]
          deny: [{ pkg: cyberbrain/internal/sandbox }]
