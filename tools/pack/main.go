// Pack writes an image archive of one static program, for `rouse image load`.
//
//	go run ./tools/pack -o hello.tar dev.local/hello ./hello
package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"

	"rouse.dev/rouse/internal/image/pack"
)

func main() {
	var opts pack.Options
	output := flag.String("o", "", "the archive to write, or - for standard output")
	flag.StringVar(&opts.Path, "path", "/app", "where the program lies in the image")
	flag.StringVar(&opts.User, "user", "65532", "the user that runs the program")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: pack -o FILE [-path PATH] [-user USER] REF BINARY")
		flag.PrintDefaults()
	}
	flag.Parse()
	if *output == "" || flag.NArg() != 2 {
		flag.Usage()
		os.Exit(2)
	}
	if err := write(*output, flag.Arg(0), flag.Arg(1), opts); err != nil {
		fmt.Fprintln(os.Stderr, "pack:", err)
		os.Exit(1)
	}
}

func write(output, ref, binary string, opts pack.Options) error {
	if output == "-" {
		return pack.Binary(os.Stdout, ref, binary, opts)
	}
	// Bad arguments must not cost the archive that is already there.
	var archive bytes.Buffer
	if err := pack.Binary(&archive, ref, binary, opts); err != nil {
		return err
	}
	return os.WriteFile(output, archive.Bytes(), 0o644)
}
