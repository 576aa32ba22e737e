package build

import (
	"cmp"
	"encoding/json"
	"runtime"
	"strings"

	"rouse.dev/rouse/internal/build/language"
)

// A Request is all that decides what a build makes. The function's variables are no part of it:
// they may say where to fetch from, but a change to them builds nothing.
type Request struct {
	Namespace string
	Runtime   *language.Runtime
	// Toolchain is the pinned image, which on a cluster may have no digest. Version may be empty, and is
	// then asked of the image.
	Toolchain, Version string
	// Architecture is as in GOARCH, and empty for this machine's.
	Architecture string
	// Module and Function are the halves of the handler, and empty for a whole program.
	Module, Function string
	Source           Source
	Deps             string
	// OwnDeps says to install from the archive's dependency file, if it has one.
	OwnDeps bool
}

// Name returns the name of the request's artifact. It is empty if that takes a download to learn, or
// if the source's checksum is wrong.
func (r *Request) Name() string {
	if checksum := r.Source.checksum(); checksum != "" {
		return r.NameFor(checksum)
	}
	return ""
}

// NameFor returns the name of the request's artifact, given the checksum of its source.
func (r *Request) NameFor(source string) string {
	return r.digest(r.Runtime.Digest(), source, r.Source.Archive, r.Module, r.Function, Checksum([]byte(r.Deps)), r.OwnDeps)
}

// digest names what is made from some inputs by the request's toolchain.
func (r *Request) digest(inputs ...any) string {
	_, pinned, _ := strings.Cut(r.Toolchain, "@")
	text, _ := json.Marshal([]any{cmp.Or(pinned, r.Toolchain), cmp.Or(r.Architecture, runtime.GOARCH), inputs})
	return Checksum(text)
}
