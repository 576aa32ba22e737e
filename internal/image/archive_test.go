package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestImagesThatShareALargeDescriptionAreBounded(t *testing.T) {
	for images, want := range map[int]string{3: "<nil>", 4: "pass the limit of 32 MiB"} {
		var archive bytes.Buffer
		out := tar.NewWriter(&archive)
		for name, content := range map[string]string{
			"manifest.json": "[" + strings.TrimSuffix(strings.Repeat(`{"Config": "config"},`, images), ",") + "]",
			"config":        "{}" + strings.Repeat(" ", maxMetadata-2),
		} {
			_ = out.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
			_, _ = out.Write([]byte(content))
		}
		_ = out.Close()
		if _, err := must(spoolArchive(&archive, t.TempDir(), nil)).images(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%d images: got %v, want %s", images, err, want)
		}
	}
}
