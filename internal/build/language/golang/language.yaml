# There is no install step: the compiler fetches modules, into a cache that outlasts the build.
go:
  title: Go
  image: docker.io/library/golang:1.26
  suffix: .go
  dependencyFile: go.mod
  run: [./.rouse/function]
go1.10: {like: go, version: "1.10", retired: true}
go1.11: {like: go, version: "1.11", retired: true}
go1.12: {like: go, version: "1.12", retired: true}
go1.13: {like: go, version: "1.13"}
go1.14: {like: go, version: "1.14"}
