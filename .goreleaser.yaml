version: 2
project_name: gatekeeper

before:
  hooks:
    - packaging/generate

builds:
  - main: ./cmd/gatekeeper
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    name_template: "gatekeeper_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files:
      - LICENSE
      - README.md
      - BLAST_RADIUS.md
      - docs/*
      - examples/*
      - { src: packaging/gatekeeper.service, dst: systemd, strip_parent: true }
      - { src: build/completions/*, dst: completions, strip_parent: true }
      - { src: build/man/*, dst: man, strip_parent: true }

checksum:
  name_template: checksums.txt

changelog:
  disable: true
