package archive

import (
	"bytes"
	"testing"

	"github.com/klauspost/compress/zstd"

	"rouse.dev/rouse/internal/testenv/tarscript"
)

func FuzzEntriesStayInside(f *testing.F) {
	tarscript.Seed(f)
	compressor, err := zstd.NewWriter(nil, zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		tarscript.Confine(t, script, func(archive []byte, into string) {
			_ = Unpack(bytes.NewReader(compressor.EncodeAll(archive, nil)), into)
		})
	})
}
