version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    staticcheck:
      # Errors for users are whole sentences.
      checks: [all, -ST1005, -QF1001, -QF1008]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-return
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming
        - name: file-length-limit
          arguments: [{max: 450}]
    depguard:
      rules:
        engines-know-no-temporal:
          files: ["**/engines/**"]
          deny:
            - {pkg: go.temporal.io, desc: engines run without Temporal}
            - {pkg: github.com/onerow/onerow/activities, desc: imports run towards engines}
            - {pkg: github.com/onerow/onerow/workflows, desc: imports run towards engines}
            - {pkg: github.com/onerow/onerow/client, desc: imports run towards engines}
            - {pkg: github.com/onerow/onerow/worker, desc: imports run towards engines}
        front-ends-link-no-engine:
          files: ["**/client/**", "**/workflows/**", "**/activities/**", "**/internal/cli/**", "**/internal/console/**", "!$test"]
          deny:
            - {pkg: github.com/onerow/onerow/engines/postgres, desc: only internal/connections knows the engines}
            - {pkg: github.com/onerow/onerow/engines/iceberg, desc: only internal/connections knows the engines}
            - {pkg: github.com/onerow/onerow/engines/delta, desc: only internal/connections knows the engines}
            - {pkg: github.com/onerow/onerow/engines/kafka, desc: only internal/connections knows the engines}
            - {pkg: github.com/onerow/onerow/internal/stream, desc: only internal/connections knows the engines}
            - {pkg: github.com/onerow/onerow/internal/connections, desc: a client opens no connection}
            - {pkg: github.com/twmb, desc: a client links no Kafka client}
            - {pkg: github.com/onerow/onerow/worker, desc: a client links no worker}
            - {pkg: github.com/apache, desc: a client links no Arrow or Iceberg}
            - {pkg: github.com/jackc, desc: a client links no database driver}
        workflows-know-no-client:
          files: ["**/workflows/**", "**/activities/**", "!$test"]
          deny:
            - {pkg: github.com/onerow/onerow/client, desc: imports run towards engines}
        activities-know-no-workflows:
          files: ["**/activities/**", "!$test"]
          deny:
            - {pkg: github.com/onerow/onerow/workflows, desc: imports run towards engines}
        only-the-command-links-the-server:
          files: ["$all", "!**/internal/app/**", "!**/internal/embedded/**", "!**/e2e/*_test.go"]
          deny:
            - {pkg: go.temporal.io/server, desc: only the program links the Temporal server}
            - {pkg: github.com/onerow/onerow/internal/embedded, desc: only the program links the Temporal server}
  exclusions:
    presets: [std-error-handling]
    # Exceptions go here, not in nolint comments. The linter caches a finding with the path of the checkout that
    # produced it, and misses the comment once that checkout is gone.
    rules:
      # The caller closes the body.
      - {path: engines/internal/storage/gcs\.go, linters: [bodyclose]}
      # No other function takes pages from outside arrow-go.
      - {path: engines/internal/parquet/pqfile/pages\.go, linters: [staticcheck], text: SA1019}
      # kfake sets the order of results.
      - {path: engines/kafka/kafkatest/broker\.go, linters: [revive], text: error-return}
      # A step's failure is classified by its outermost error alone.
      - {path: workflows/pipeline\.go, linters: [errorlint], text: type assertion}

formatters:
  enable: [gofmt, goimports]

issues:
  max-same-issues: 0

run:
  allow-serial-runners: true
