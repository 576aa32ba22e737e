package socket

import (
	"math"
	"testing"
)

func TestCapacityLeavesAQuarterOfTheDescriptors(t *testing.T) {
	for descriptors, want := range map[uint64]int{1024: 384, 127_999: 47_997, 128_000: 48_000, 128_008: 48_000, math.MaxUint64: 48_000} {
		if got := capacityOf(descriptors); got != want {
			t.Errorf("with %d descriptors: got %d, want %d", descriptors, got, want)
		}
	}
}
