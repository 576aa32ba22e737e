package cli

import (
	"fmt"
	"os"
	"testing"
)

func TestAPipeReadsTheSameEachTime(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Close() }()
	_, _ = w.WriteString("A=1")
	_ = w.Close()
	c := &client{piped: map[string][]byte{}}
	for range 2 {
		if data, err := c.readFile(fmt.Sprint("/dev/fd/", r.Fd())); string(data) != "A=1" {
			t.Errorf("read %q, %v", data, err)
		}
	}
}
