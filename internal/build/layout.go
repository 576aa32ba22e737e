package build

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/build/unpack"
)

var unpackLimits = unpack.Limits{Bytes: 2 << 30, Entries: 200_000}

// maxManifest bounds what is read of a dependency file or a Procfile.
const maxManifest = 16 << 20

// layOut writes the source, the dependency file and the runtime's files into the code's folder.
func (j *job) layOut(ctx context.Context, code *os.Root) error {
	content := io.NewSectionReader(bytes.NewReader(j.Source.Inline), 0, int64(len(j.Source.Inline)))
	if j.Source.Inline == nil {
		file, err := os.Open(j.store.path(j.Namespace, sources, j.artifact.Source))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		content = io.NewSectionReader(file, 0, info.Size())
	}
	if err := j.writeSource(ctx, code, content); err != nil {
		return err
	}
	err := errors.Join(j.writeDependencies(code), code.RemoveAll(language.Folder))
	for name, text := range j.Runtime.Files {
		err = errors.Join(err, writeFile(code, path.Join(language.Folder, name), strings.NewReader(text)))
	}
	return errors.Join(err, openTree(j.code))
}

func (j *job) writeSource(ctx context.Context, code *os.Root, content *io.SectionReader) (err error) {
	switch j.Source.Archive {
	case Zip:
		err = unpack.Zip(ctx, code, content, unpackLimits)
	case Tar:
		err = unpack.Tar(ctx, code, content, unpackLimits)
	default:
		return writeFile(code, cmp.Or(j.Module, "main")+j.Runtime.Suffix, content)
	}
	if err != nil {
		return fmt.Errorf("the source cannot be unpacked: %w; correct the archive or its content type", err)
	}
	return nil
}

// writeDependencies also takes off a byte order mark, which most tools would stumble over.
func (j *job) writeDependencies(code *os.Root) error {
	name, text := j.Runtime.DependencyFile, j.Deps
	if name == "" {
		return nil
	}
	switch own := readText(code, name); {
	case j.OwnDeps && own != "":
		text = own
	case text == "" && own != "":
		fmt.Fprintf(j.output, "Nothing is installed from the archive's %s, as the content type has no +deps.\n", name)
	}
	if j.installs = strings.TrimSpace(text) != ""; !j.installs {
		return nil
	}
	return errors.Join(code.RemoveAll(name), writeFile(code, name, strings.NewReader(strings.TrimPrefix(text, "\ufeff"))))
}

func script(name string, args ...string) []string {
	return append([]string{"sh", path.Join(language.Folder, name)}, args...)
}

func writeFile(code *os.Root, name string, content io.Reader) error {
	if err := code.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := code.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// readText is empty for what is not a file.
func readText(code *os.Root, name string) string {
	file, err := code.Open(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, maxManifest))
	return string(text)
}
