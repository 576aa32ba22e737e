package source

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// walk visits what Git would not ignore below root, which is a real path: in order of name, and a
// folder before it is read. It leaves out the file of this program's own output.
func walk(root string, visit func(path string, info fs.FileInfo) error) error {
	rs, err := inherited(root)
	if err != nil {
		return err
	}
	stdout, _ := os.Stdout.Stat()
	stderr, _ := os.Stderr.Stat()
	return rs.walk(root, func(path string, info fs.FileInfo) error {
		if os.SameFile(info, stdout) || os.SameFile(info, stderr) { // or each deploy would change the source
			return nil
		}
		return visit(path, info)
	})
}

func (rs rules) walk(folder string, visit func(string, fs.FileInfo) error) error {
	rs, err := rs.with(folder)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.Name() == ".git" || rs.ignore(path, entry.IsDir()) {
			continue
		}
		info, err := entry.Info()
		if err == nil {
			err = visit(path, info)
		}
		if err == nil && entry.IsDir() {
			err = rs.walk(path, visit)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // else it has gone since the folder was read
			return err
		}
	}
	return nil
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
