version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk # invisible characters in source
    - copyloopvar
    - durationcheck # a Duration multiplied by a Duration
    - errorlint # comparisons that miss a wrapped error
    - gocyclo
    - misspell
    - nilnesserr # returning the wrong, nil, error
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        # Closing a body that was only read loses nothing.
        - (io.Closer).Close
        - (io.ReadCloser).Close
    gocyclo:
      min-complexity: 15 # a function with more is reported
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    paths:
      - node_modules
    rules:
      # In a table of cases, 429 reads better than its name.
      - path: _test\.go
        linters: [usestdlibvars]
      # The bound is on the client. A test is a list of steps, and a parser or a validator one of cases.
      - path: _test\.go|^(server|internal/rulesfile)/
        linters: [gocyclo]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
