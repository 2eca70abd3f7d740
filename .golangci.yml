version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [misspelt, spelt, mosquitto]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
