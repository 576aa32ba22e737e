package disk_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/testenv/smalldisk"
)

func TestMain(m *testing.M) { smalldisk.Main(m) }

func onEachKind(t *testing.T, test func(*testing.T, *smalldisk.Disk, *disk.Guard)) {
	for _, kind := range smalldisk.Kinds {
		t.Run(kind, func(t *testing.T) {
			d := smalldisk.Mount(t, t.TempDir(), kind, 256)
			test(t, d, disk.Open(d.Dir))
		})
	}
}

func write(d *smalldisk.Disk, name string, size int) error {
	file, err := os.OpenFile(filepath.Join(d.Dir, name), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, size))
	return errors.Join(err, file.Sync(), file.Close())
}

func TestTheReserveOutlastsOtherProgramsAndLeavesRoomForAStart(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *smalldisk.Disk, g *disk.Guard) {
		for range 2 { // the second time shows that it has been refilled
			if err := g.Room(); err != nil {
				t.Fatal(err)
			}
			d.Fill()
			if err := g.Room(); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), d.Dir) {
				t.Fatalf("on a full disk: %v", err)
			}
			draws := 0
			for ; g.Spare(disk.Chore) == nil; draws++ {
				if err := write(d, "chore", disk.Chore/2); err != nil {
					t.Fatalf("after draw %d: %v", draws, err)
				}
				_ = os.Remove(filepath.Join(d.Dir, "chore"))
				d.Fill()
			}
			if draws < 20 {
				t.Errorf("the reserve lasted for %d draws", draws)
			}
			g = disk.Open(d.Dir)
			if err := write(d, "start", disk.Chore); err != nil {
				t.Errorf("at a start: %v", err)
			}
			_ = os.Remove(filepath.Join(d.Dir, "start"))
			d.Free()
		}
	})
}

func TestABackedFileCanBeWrittenOnAFullDisk(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *smalldisk.Disk, g *disk.Guard) {
		if err := g.Back(filepath.Join(d.Dir, "backed"), 8<<20); err != nil {
			t.Fatal(err)
		}
		d.Fill()
		if err := write(d, "backed", 8<<20); err != nil {
			t.Error(err)
		}
		if err := write(d, "backed", 9<<20); !disk.Exhausted(err) {
			t.Errorf("past its blocks: %v", err)
		}
	})
}

func TestMeteredDataStopsShortOfTheLastRoom(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *smalldisk.Disk, g *disk.Guard) {
		file, err := os.Create(filepath.Join(d.Dir, "upload"))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = file.Close() }()
		n, err := io.Copy(file, g.Meter(bytes.NewReader(make([]byte, 256<<20))))
		if free := disk.Measure(d.Dir).Free; !errors.As(err, new(disk.FullError)) || free < 62<<20 || free > 64<<20 {
			t.Errorf("%d MiB were taken and %d left: %v", n>>20, free>>20, err)
		}
	})
}
