package scale

import "math"

// window holds the load of the last seconds, one value a second.
type window struct {
	seconds []float64 // oldest first; grows to size
	size    int
}

func (w *window) record(load float64) {
	if extra := len(w.seconds) + 1 - w.size; extra > 0 {
		w.seconds = w.seconds[:copy(w.seconds, w.seconds[extra:])]
	}
	w.seconds = append(w.seconds, load)
}

// mean averages the last n seconds. A young window counts only the seconds that it has seen.
func (w *window) mean(n int, weighted bool) float64 {
	last := w.seconds[max(0, len(w.seconds)-n):]
	if len(last) == 0 {
		return 0
	}
	sum := 0.0
	if !weighted {
		for _, load := range last {
			sum += load
		}
		return sum / float64(len(last))
	}
	// The smoothing is chosen so that the seconds beyond the window would weigh 0.01% in all.
	smoothing := max(0.2, 1-math.Pow(0.0001, 1/float64(n)))
	for _, load := range last {
		sum += smoothing * (load - sum)
	}
	return sum
}
