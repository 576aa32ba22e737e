// Image writes the platform's image with no Docker daemon: each program at /NAME, and the public
// certificate authorities. The image has no entrypoint, so a container must name its program.
//
//	go run ./tools/image -o rouse.tar dev.local/rouse bin/image/*
package main

import (
	"bytes"
	"encoding/pem"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"rouse.dev/rouse/internal/image/pack"
)

func main() {
	output := flag.String("o", "", "the archive to write")
	arch := flag.String("arch", "", "the GOARCH of the programs (default: this machine's)")
	andPush := flag.Bool("push", false, "also push the image, with Docker's logins")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: image -o FILE [-arch GOARCH] [-push] REF PROGRAM...")
		flag.PrintDefaults()
	}
	flag.Parse()
	if *output == "" || flag.NArg() < 2 {
		flag.Usage()
		os.Exit(2)
	}
	err := write(*output, flag.Arg(0), *arch, flag.Args()[1:])
	if err == nil && *andPush {
		err = push(*output, flag.Arg(0))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func write(output, ref, arch string, programs []string) error {
	files := map[string][]byte{"/etc/ssl/certs/ca-certificates.crt": publicRoots()}
	for _, program := range programs {
		content, err := os.ReadFile(program)
		if err != nil {
			return err
		}
		files[filepath.Base(program)] = content
	}
	// Bad arguments must not cost the archive that is already there.
	var archive bytes.Buffer
	if err := pack.Files(&archive, ref, pack.Options{Arch: arch, Files: files}); err != nil {
		return err
	}
	return os.WriteFile(output, archive.Bytes(), 0o644)
}

// publicRoots gives Mozilla's roots, and not the machine's, which may include private ones. It leaves
// out those that are trusted only in part, since PEM cannot say so.
func publicRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

// push sends the archive's image to ref, and prints its name by digest.
func push(archive, ref string) error {
	tag, err := name.NewTag(ref)
	if err != nil {
		return err
	}
	image, err := tarball.ImageFromPath(archive, nil)
	if err != nil {
		return err
	}
	if err := remote.Write(tag, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", ref, err)
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	fmt.Println(tag.Digest(digest.String()))
	return nil
}
