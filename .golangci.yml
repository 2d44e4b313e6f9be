version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - promlinter
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # Imports point down. Each rule names one layer's packages, and exempts the directories above it:
    #
    #   cmd
    #   cli
    #   app, dev
    #   httpapi, console
    #   ops, transfer, plan
    #   publish, feed/live
    #   feed
    #   fanout
    #   fanout/policy, fanout/queue, store/cache
    #   store/timeline, store, graph
    #   platform
    #
    # A new package may import only platform until it is given a place. A $ leaves out subpackages.
    depguard:
      rules:
        cli-layer:
          files: ["!**/cmd/*/*.go"]
          deny:
            - pkg: github.com/fanline/fanline/internal/cli
        app-layer:
          files: ["!**/{cmd/*,cli,demo}/*.go"]
          deny:
            - pkg: github.com/fanline/fanline/internal/app
            - pkg: github.com/fanline/fanline/internal/dev/
        adapters-layer:
          files: ["!**/{cmd/*,cli,demo,app}/*.go"]
          deny:
            - pkg: github.com/fanline/fanline/internal/httpapi
            - pkg: github.com/fanline/fanline/internal/console
        tools-layer:
          files: ["!**/{cmd/*,cli,demo,app,httpapi,console}/*.go"]
          deny:
            - pkg: github.com/fanline/fanline/internal/ops
            - pkg: github.com/fanline/fanline/internal/transfer$
            - pkg: github.com/fanline/fanline/internal/plan
        writes-and-streams-layer:
          files: ["!**/{cmd/*,cli,demo,app,httpapi,console,ops,transfer,plan}/*.go"]
          deny:
            - pkg: github.com/fanline/fanline/internal/publish
            - pkg: github.com/fanline/fanline/internal/feed/live
        feed-layer:
          files: ["!**/{cmd/*,cli,demo,app,httpapi,console,ops,transfer,plan,publish,live}/*.go"]
          deny:
            - pkg: github.com/fanline/fanline/internal/feed$
        fanout-layer:
          files: ["!**/{cmd/*,cli,demo,app,httpapi,console,ops,transfer,plan,publish,live,feed}/*.go"]
          deny:
            - pkg: github.com/fanline/fanline/internal/fanout$
        parts-layer:
          files: ["!**/{cmd/*,cli,demo,app,httpapi,console,ops,transfer,plan,publish,live,feed,fanout}/*.go"]
          deny:
            - pkg: github.com/fanline/fanline/internal/fanout/policy
            - pkg: github.com/fanline/fanline/internal/fanout/queue
            - pkg: github.com/fanline/fanline/internal/store/cache
        storage-layer:
          files: ["!**/{cmd/*,cli,demo,app,httpapi,console,ops,transfer,plan,publish,live,feed,fanout,policy,queue,cache}/*.go"]
          deny:
            - pkg: github.com/fanline/fanline/internal/store$
            - pkg: github.com/fanline/fanline/internal/store/timeline
            - pkg: github.com/fanline/fanline/internal/graph

        asynq:
          files: ["!**/fanout/queue/*.go"]
          deny:
            - { pkg: github.com/hibiken/asynq, desc: only fanout/queue uses asynq and asynqmon }
            - { pkg: github.com/hibiken/asynqmon, desc: only fanout/queue uses asynq and asynqmon }
        pgx:
          files: ["**/internal/{httpapi,console,cli}/**"]
          deny:
            - { pkg: github.com/jackc/pgx, desc: adapters hold no SQL }
        config:
          files: ["!**/{cli,app}/*.go"]
          deny:
            - { pkg: github.com/fanline/fanline/internal/platform/config, desc: take the options that you need }
        testkit:
          deny:
            - { pkg: github.com/fanline/fanline/internal/testkit, desc: it is for tests }
    errcheck:
      exclude-functions:
        # A failed write to a terminal or a client has nowhere to be reported.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # The import rules are for the product.
      - linters: [depguard]
        path: _test\.go$|^bench/|^internal/testkit/
      # A deferred Close only releases. Where closing commits data, call it and check it.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(.*\)$'
      # Test helpers take t first by convention, ahead of the context.
      - linters: [revive]
        path: _test\.go$
        text: "^context-as-argument"

formatters:
  enable:
    - gofumpt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
