package settings

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A setter parses a value and stores it, or returns an error that says what is allowed. Those in this
// file then store nothing, so a wrong annotation leaves the default.
type setter func(value string) error

// The upper bounds that stand for none.
const (
	unbounded = math.MaxInt32
	forever   = time.Duration(math.MaxInt64)
)

func between(low, high any, open bool) string {
	if open {
		return fmt.Sprintf("of at least %v", low)
	}
	return fmt.Sprintf("from %v to %v", low, high)
}

func integer[T int | int64](to *T, low, high T) setter {
	return func(value string) error {
		n, err := strconv.ParseInt(value, 10, 32)
		if err != nil || T(n) < low || T(n) > high {
			return fmt.Errorf("must be a whole number %s", between(low, high, high == unbounded && !errors.Is(err, strconv.ErrRange)))
		}
		*to = T(n)
		return nil
	}
}

func number(to *float64, low, high float64) setter {
	return func(value string) error {
		n, err := strconv.ParseFloat(value, 64)
		if err != nil || math.IsNaN(n) || n < low || n > high {
			return fmt.Errorf("must be a number %s", between(low, int64(high), high == unbounded && n <= high))
		}
		*to = n
		return nil
	}
}

func rate(to *float64) setter {
	return func(value string) error {
		if number(to, math.Nextafter(1, 2), math.MaxFloat64)(value) != nil {
			return errors.New("must be a number above 1")
		}
		return nil
	}
}

func duration(to *time.Duration, low, high time.Duration) setter {
	return func(value string) error {
		d, err := time.ParseDuration(value)
		if err != nil || d < low || d > high {
			return fmt.Errorf("must be a duration %s, written like 90s or 5m", between(low, high, high == forever))
		}
		*to = d
		return nil
	}
}

func wholeSeconds(to *time.Duration, low, high time.Duration) setter {
	return func(value string) error {
		var d time.Duration
		if err := duration(&d, low, high)(value); err != nil {
			return err
		}
		if d%time.Second != 0 {
			return errors.New("must be a whole number of seconds")
		}
		*to = d
		return nil
	}
}

func boolean(to *bool) setter {
	return func(value string) error {
		b, err := strconv.ParseBool(value)
		if err != nil {
			return errors.New("must be true or false")
		}
		*to = b
		return nil
	}
}

// choice accepts the keys of options in any letter case.
func choice[T any](to *T, options map[string]T) setter {
	return func(value string) error {
		for word, meaning := range options {
			if strings.EqualFold(word, value) {
				*to = meaning
				return nil
			}
		}
		return fmt.Errorf("must be one of %s", strings.Join(slices.Sorted(maps.Keys(options)), ", "))
	}
}

func orDisabled[T int | time.Duration](to *T, set setter) setter {
	return func(value string) error {
		if strings.EqualFold(value, "disabled") {
			*to = Disabled
		} else if err := set(value); err != nil {
			return fmt.Errorf("%w, or disabled", err)
		}
		return nil
	}
}

func unlessEmpty(set setter) setter {
	return func(value string) error {
		if value == "" {
			return nil
		}
		return set(value)
	}
}

func listOf(value string) []string { return strings.Fields(strings.ReplaceAll(value, ",", " ")) }
