package source

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/build/unpack"
)

// mostText bounds what is read of all the files together, to look for handlers.
const mostText = 8 << 20

// top has the files that are in no subfolder, by name. Of an archive, only code and package.json have their text.
type top map[string]string

func (s *Source) top() (top, error) {
	files, room := top{}, int64(mostText)
	take := func(name string, content io.Reader) error {
		name = path.Clean(strings.ReplaceAll(name, `\`, "/"))
		if _, has := files["index.php"]; name == "public/index.php" && !has { // where PHP's frameworks keep it
			files["index.php"] = ""
		}
		if strings.Contains(name, "/") || name[0] == '.' && s.Packing != "" {
			return nil
		}
		if files[name] = ""; s.Packing != "" && !IsCode(name) && name != "package.json" {
			return nil
		}
		text, err := io.ReadAll(io.LimitReader(content, room))
		room -= int64(len(text))
		files[name] = strings.TrimPrefix(string(text), "\ufeff")
		if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
			s.Warnings = append(s.Warnings, name+" is saved as UTF-16; save it as UTF-8")
		}
		return err
	}
	var err error
	switch s.Packing {
	case functions.ContentZip:
		err = eachInZip(s.Content(), take)
	case functions.ContentTar:
		err = eachInTar(s.Content(), take)
	default:
		err = take(s.Name, s.Content())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s (%w); check that it is whole, and what its suffix says", s.Name, err)
	}
	return files, nil
}

func eachInZip(content *io.SectionReader, take func(string, io.Reader) error) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return err
	}
	for _, file := range archive.File {
		if file.FileInfo().IsDir() {
			continue
		}
		r, err := file.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(take(file.Name, r), r.Close()); err != nil {
			return err
		}
	}
	return nil
}

func eachInTar(content io.Reader, take func(string, io.Reader) error) error {
	plain, err := unpack.Decompress(content)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(plain); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && h.Typeflag != tar.TypeDir {
			err = take(h.Name, archive)
		}
		if err != nil {
			return err
		}
	}
}
