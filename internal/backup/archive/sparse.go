package archive

import (
	"archive/tar"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// sparseRecord has the length of a file that is mostly holes, and which takes no disk however long it is.
	// Its entry holds each extent and then that extent's bytes.
	sparseRecord = "ROUSE.sparse"
	// leastHoles is how many bytes of holes make a file count as that.
	leastHoles = 16 << 20
	maxExtents = 1 << 20
)

type extent struct{ Offset, Length int64 }

// extents returns where a file has data, as far as size. It reports false for too many.
func extents(file *os.File, size int64) (all []extent, ok bool) {
	for end := int64(0); len(all) < maxExtents; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if err == nil {
			end, err = file.Seek(start, unix.SEEK_HOLE)
		}
		if err != nil || start >= size {
			return all, err == nil || errors.Is(err, unix.ENXIO)
		}
		all = append(all, extent{start, min(end, size) - start})
	}
	return nil, false
}

func (w walker) addSparse(file *os.File, header *tar.Header, all []extent) error {
	if header.PAXRecords == nil {
		header.PAXRecords = map[string]string{}
	}
	header.PAXRecords[sparseRecord], header.Size = strconv.FormatInt(header.Size, 10), 0
	for _, e := range all {
		header.Size += int64(binary.Size(e)) + e.Length
	}
	err := w.entries.WriteHeader(header)
	for _, e := range all {
		if err == nil {
			err = errors.Join(binary.Write(w.entries, binary.BigEndian, e), w.copy(file, e))
		}
	}
	return err
}

func (x *extraction) fillSparse(file *os.File, record string) error {
	size, err := strconv.ParseInt(record, 10, 64)
	if err != nil || size < 0 {
		return ErrDamaged
	}
	for {
		var e extent
		switch err := binary.Read(content{x.Reader}, binary.BigEndian, &e); {
		case errors.Is(err, io.EOF):
			return file.Truncate(size)
		case err != nil:
			return x.blame()
		case e.Offset < 0 || e.Length < 0 || e.Length > size-e.Offset:
			return ErrDamaged
		}
		if _, err := io.CopyBuffer(io.NewOffsetWriter(file, e.Offset), io.LimitReader(content{x.Reader}, e.Length), x.buffer); err != nil {
			return err
		}
	}
}
