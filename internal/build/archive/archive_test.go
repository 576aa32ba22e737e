package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func TestAFolderComesOutAsItWentIn(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	sh(t, from, `mkdir -p bin "lib/naïve one" sealed void; seq 200000 >lib/large; echo run >bin/tool; echo s >sealed/secret; : >blank
		ln -s ../bin/tool lib/near; ln -s /usr/bin/python3 bin/far; ln -s lib folder; touch -t 200102030405.06 bin/tool
		chmod 775 bin/tool; chmod 600 sealed/secret; chmod 555 sealed`)
	t.Cleanup(func() { _, _ = os.Chmod(from+"/sealed", 0o755), os.Chmod(to+"/sealed", 0o755) })
	var packed bytes.Buffer
	if err := Pack(&packed, from); err != nil {
		t.Fatal(err)
	}
	for _, cut := range []int{packed.Len(), packed.Len() / 2, 1} {
		if Unpack(bytes.NewReader(packed.Bytes()[:packed.Len()-cut]), to) == nil {
			t.Errorf("an archive that lacks %d bytes passed for whole", cut)
		}
	}
	sh(t, to, "touch stale")
	for range 2 {
		if err := Unpack(bytes.NewReader(packed.Bytes()), to); err != nil {
			t.Fatal(err)
		}
	}
	const describe = `find . ! -type d | sort | while read -r f; do ls -ln "$f"; done; ls -ld */ | cut -c1-10; cat lib/* 2>/dev/null | cksum`
	if got, want := sh(t, to, describe), sh(t, from, describe); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestNothingIsWrittenOutsideTheFolder(t *testing.T) {
	outside := t.TempDir()
	link := tar.Header{Typeflag: tar.TypeSymlink, Name: "link", Linkname: outside}
	for name, headers := range map[string][]tar.Header{
		"a parent":           {{Name: "../file"}},
		"an absolute path":   {{Name: outside + "/file"}},
		"below a link":       {link, {Name: "link/file"}},
		"a link as a folder": {link, {Typeflag: tar.TypeDir, Name: "link"}, {Name: "link/file"}},
		"over a link":        {{Typeflag: tar.TypeSymlink, Name: "link", Linkname: outside + "/file"}, {Name: "link"}},
		"a pipe":             {{Typeflag: tar.TypeFifo, Name: "pipe"}},
	} {
		var packed bytes.Buffer
		compressor, err := zstd.NewWriter(&packed, zstd.WithWindowSize(window))
		w := tar.NewWriter(compressor)
		for _, header := range headers {
			err = errors.Join(err, w.WriteHeader(&header))
		}
		if err := errors.Join(err, w.Close(), compressor.Close()); err != nil {
			t.Fatal(err)
		}
		err = Unpack(&packed, t.TempDir())
		if files, _ := os.ReadDir(outside); err == nil || len(files) > 0 {
			t.Errorf("%s: got %v, and %v outside", name, err, files)
		}
	}
}
