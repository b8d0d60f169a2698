version: "2"
linters:
  enable: [errorlint, exhaustive, nilerr, unconvert, unparam]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
