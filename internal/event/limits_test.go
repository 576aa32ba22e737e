package event

import (
	"net/http"
	"strings"
	"testing"
)

func TestAttributesMayHaveTheirSize(t *testing.T) {
	const others = len("Ce-Specversion1.0Ce-Id1Ce-Source/Ce-TypetCe-X")
	for size, fits := range map[int]bool{12 << 10: true, 12<<10 + 1: false} {
		header := http.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {"1"}, "Ce-Source": {"/"}, "Ce-Type": {"t"}, "Ce-X": {strings.Repeat("x", size-others)}}
		if _, err := FromCloudEvent(header, nil, ""); (err == nil) != fits {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestARecordsKeyIsCutAtItsSize(t *testing.T) {
	for _, size := range []int{2 << 10, 2<<10 + 1} {
		record := Record{Extensions: map[string]string{"key": strings.Repeat("k", size)}}
		if got := len(record.Event().Header.Get("Event-Key")); got != 2<<10 {
			t.Errorf("of %d bytes, %d are left", size, got)
		}
	}
}
