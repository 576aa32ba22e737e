package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"rouse.dev/rouse/internal/disk"
)

// unfinishedFile stands where the format file will, until Fill has ended.
const unfinishedFile = "rouse-restoring"

// Fill has write put data of a format into a folder that is empty or absent. If that fails the folder is
// emptied for another try. Open refuses it then, and also if the process ends meanwhile.
func Fill(path string, format int, write func(dir string) error) error {
	d, err := find(path)
	if err != nil {
		return err
	}
	if err := d.mustBeEmpty(); err != nil {
		return err
	}
	if err := d.acquire(); err != nil {
		return err
	}
	if err := d.mustBeEmpty(); err != nil { // another may have had the lock first
		return errors.Join(err, d.Close())
	}
	if err = d.fill(format, write); err != nil {
		err = errors.Join(err, d.empty())
	}
	return errors.Join(err, d.Close())
}

func (d *Dir) fill(format int, write func(dir string) error) error {
	if err := errors.Join(os.Chmod(d.path, 0o700), WriteFile(d.Path(unfinishedFile), fmt.Appendln(nil, format))); err != nil {
		return unusable(err)
	}
	if err := write(d.path); err != nil {
		return err
	}
	if err := disk.SyncTree(d.path); err != nil {
		return err
	}
	return disk.Rename(d.Path(unfinishedFile), d.Path(formatFile))
}

func (d *Dir) mustBeEmpty() error {
	other, err := d.firstOther(unfinishedFile)
	if other != "" {
		return fmt.Errorf("%s is not empty (it holds %q); name an empty or new folder with --data", d.path, other)
	}
	return err
}

// firstOther returns a name that keeps the folder from counting as empty, if it has one.
func (d *Dir) firstOther(allowed ...string) (string, error) {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return "", unusable(err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return slices.Contains(leftovers, e.Name()) || e.Name() == keysFolder && d.lacksKeys()
	})
	switch {
	case !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !slices.Contains(allowed, e.Name()) }):
		return "", nil
	case slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == unfinishedFile }):
		return "", fmt.Errorf("%s holds a restore that has not finished; if that has ended, empty the folder and run `rouse restore` again", d.path)
	}
	return entries[0].Name(), nil
}

func (d *Dir) empty() error {
	entries, err := os.ReadDir(d.path)
	for _, e := range entries {
		if name := e.Name(); name != unfinishedFile && !slices.Contains(leftovers, name) {
			if failure := disk.RemoveTree(d.Path(name)); name != keysFolder || !d.lacksKeys() { // a mount stays, empty
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
