// Package datadir owns the folder in which a server keeps its state: where it is, who may read it,
// which format it has, and that only one server uses it at a time.
package datadir

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"rouse.dev/rouse/internal/disk"
)

const (
	// Format is the version of the folder's layout that this program reads and writes.
	Format = 1

	formatFile = "rouse-format"
	lockFile   = "rouse.lock"
)

// leftovers may be in a folder that counts as empty: what a file system or a file manager puts
// there, and what a first start writes before the format file is in place.
var leftovers = []string{"lost+found", ".DS_Store", lockFile, formatFile + ".new", unfinishedFile + ".new"}

var errNoPath = errors.New("the data folder's path is empty; name a folder with --data")

// Dir is a data folder that this process has locked.
type Dir struct {
	path string
	lock *os.File
}

// Default returns the data folder to use when none is named.
func Default() string {
	if os.Geteuid() == 0 {
		return "/var/lib/rouse"
	}
	// The XDG specification says to ignore a relative path.
	if data := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(data) {
		return filepath.Join(data, "rouse")
	}
	return filepath.Join(os.Getenv("HOME"), ".local", "share", "rouse")
}

// Kubeconfig returns the path of the kubeconfig that a server writes in the data folder dir.
func Kubeconfig(dir string) string { return filepath.Join(dir, "kubeconfig") }

// Open creates the folder if need be, makes it private and locks it until Close or the end of the
// process. A folder that holds someone else's files or a newer format is refused and left untouched.
func Open(path string) (*Dir, error) {
	d, err := find(path)
	if err != nil {
		return nil, err
	}
	if _, err := d.inspect(); err != nil {
		return nil, err
	}
	if err := d.acquire(); err != nil {
		return nil, err
	}
	fresh, err := d.inspect() // another may have had the lock first
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	err = os.Chmod(path, 0o700)
	if err == nil && fresh {
		err = WriteFile(d.Path(formatFile), fmt.Appendln(nil, Format))
	}
	if err != nil {
		return nil, errors.Join(unusable(err), d.Close())
	}
	return d, nil
}

func find(path string) (*Dir, error) {
	if path == "" {
		return nil, errNoPath
	}
	path, err := create(path)
	if err != nil {
		return nil, fmt.Errorf("cannot create the data folder (%w); name another with --data", err)
	}
	return &Dir{path: path}, nil
}

// create makes the folder and returns its one true name, so that every way to spell it has the same ID.
func create(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func unusable(err error) error {
	if disk.Exhausted(err) {
		return fmt.Errorf("cannot use the data folder (%w); free some space on its disk, or name another with --data", err)
	}
	return fmt.Errorf("cannot use the data folder (%w); run as its owner, or name another with --data", err)
}

// inspect checks, without writing, that the folder is either empty (fresh) or in a known format.
func (d *Dir) inspect() (fresh bool, err error) {
	text, err := os.ReadFile(d.Path(formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		other, err := d.firstOther()
		if other != "" {
			return false, fmt.Errorf("%s is not a Rouse data folder and is not empty (it holds %q); name an empty or new folder with --data", d.path, other)
		}
		return true, err
	}
	if err != nil {
		return false, unusable(err)
	}
	found, err := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")))
	switch {
	case err != nil || found < 1:
		return false, fmt.Errorf("%s does not hold a format version; restore the folder from a backup, or name another with --data", d.Path(formatFile))
	case found > Format:
		return false, fmt.Errorf("the data folder %s has format %d and this Rouse reads format %d; upgrade Rouse, or name another folder with --data", d.path, found, Format)
	}
	return false, d.checkKeys()
}

// acquire takes the lock and records the pid for whoever finds it taken. The file is never
// removed: two servers could then lock two files of the same name.
func (d *Dir) acquire() error {
	f, err := os.OpenFile(d.Path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return unusable(err)
	}
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		holder := "another Rouse server"
		if pid, _ := os.ReadFile(f.Name()); len(pid) > 0 {
			holder += " (pid " + strings.TrimSpace(string(pid)) + ")"
		}
		return errors.Join(fmt.Errorf("the data folder %s is in use by %s; stop it, or name another folder with --data", d.path, holder), f.Close())
	}
	if err != nil {
		return errors.Join(unusable(err), f.Close())
	}
	_, _ = fmt.Fprintf(f, "%-10d\n", os.Getpid()) // in place, and not for sure: the disk may be full
	d.lock = f
	return nil
}

// Path returns the absolute path of the folder, or of something in it.
func (d *Dir) Path(elem ...string) string {
	return filepath.Join(d.path, filepath.Join(elem...))
}

// ID returns four hex digits that depend on the folder's path alone. They tell apart the links,
// cgroups and firewall tables of servers that share a machine.
func (d *Dir) ID() string {
	sum := sha256.Sum256([]byte(d.path))
	return hex.EncodeToString(sum[:2])
}

// Close releases the lock.
func (d *Dir) Close() error {
	// A child between fork and exec shares the descriptor, so closing alone may release it late.
	return errors.Join(syscall.Flock(int(d.lock.Fd()), syscall.LOCK_UN), d.lock.Close())
}
