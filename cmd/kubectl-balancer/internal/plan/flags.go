package plan

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// parseTotals reads "N" or "FROM..TO".
func parseTotals(text string) ([]int32, error) {
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseInt(from, 10, 32)
	last, lastErr := strconv.ParseInt(to, 10, 32)
	switch {
	case firstErr != nil || lastErr != nil || first < 0:
		return nil, fmt.Errorf("must be a number from 0 to %d, or a range such as 0..20", math.MaxInt32)
	case last < first:
		return nil, errors.New("a range must begin with its smaller number")
	case last-first >= maxRangeLength:
		return nil, fmt.Errorf("a range may hold at most %d totals", maxRangeLength)
	}
	var totals []int32
	for total := first; total <= last; total++ {
		totals = append(totals, int32(total))
	}
	return totals, nil
}

// topologyValues holds --values by pool. Those under the empty name are for every other pool.
type topologyValues map[string]*givenValues

type givenValues struct {
	values []string
	used   bool
}

// add reads "[POOL=]VALUE,...".
func (t topologyValues) add(text string) error {
	pool, list, named := strings.Cut(text, "=")
	if !named {
		pool, list = "", text
	}
	if t[pool] == nil {
		t[pool] = &givenValues{}
	}
	for value := range strings.SplitSeq(list, ",") {
		value = strings.TrimSpace(value)
		if value == "" || len(validation.IsValidLabelValue(value)) > 0 {
			return fmt.Errorf("%q is not a label value", value)
		}
		t[pool].values = append(t[pool].values, value)
	}
	return nil
}

// take returns the values for a pool, or nil.
func (t topologyValues) take(pool string) []string {
	for _, name := range []string{pool, ""} {
		if given := t[name]; given != nil {
			given.used = true
			return given.values
		}
	}
	return nil
}

func (t topologyValues) checkAllUsed() error {
	for pool, given := range t {
		switch {
		case given.used:
		case pool == "":
			return errors.New("--values: no pool in the input is left to take its values from the nodes")
		default:
			return fmt.Errorf("--values: no pool named %q takes its values from the nodes", pool)
		}
	}
	return nil
}
