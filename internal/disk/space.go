package disk

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// Space is what a disk has left.
type Space struct {
	// Free is the bytes that df shows. Usable adds those that only root may write, if this process is root.
	Free, Usable int64
	Inodes       int64
}

// Full reports whether a Guard with a whole reserve would refuse new data.
func (s Space) Full() bool { return s.Free < lowWater || s.Inodes < fewInodes }

// withheld is the most blocks that ext4 counts as free, and yet keeps even from root.
const withheld = 4096

// Measure takes a disk that cannot be asked, or that states no size, to have room.
func Measure(dir string) Space {
	space := Space{math.MaxInt64, math.MaxInt64, math.MaxInt64}
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil || fs.Blocks == 0 {
		return space
	}
	inBytes := func(blocks uint64) int64 {
		return int64(min(blocks, math.MaxInt64/uint64(fs.Bsize)) * uint64(fs.Bsize))
	}
	space.Free, space.Usable = inBytes(fs.Bavail), inBytes(fs.Bavail)
	if os.Geteuid() == 0 && fs.Bfree > fs.Bavail+withheld {
		space.Usable = inBytes(fs.Bfree - withheld)
	}
	if fs.Files > 0 {
		space.Inodes = int64(min(fs.Ffree, math.MaxInt64))
	}
	return space
}
