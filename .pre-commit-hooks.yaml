- id: gatekeeper-audit
  name: gatekeeper audit
  description: Show what coding agents' permission files really allow.
  entry: gatekeeper audit
  language: golang
  require_serial: true
  files: (^|/)(\.gatekeeper\.toml|\.claude/settings(\.local)?\.json|\.codex/rules/[^/]+\.rules|\.gemini/(settings\.json|policies/[^/]+\.toml)|\.cursor/(cli|permissions)\.json|opencode\.jsonc?)$
