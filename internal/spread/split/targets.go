// Package split divides a Spread's replicas among its pools, and then among their zones. It is
// pure: it does no I/O and reads no clock.
package split

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Target is a pool, or a pool in one value of its spreadBy label.
type Target struct {
	// Name is unique in the Spread, and is a label value.
	Name string
	Pool *v1alpha1.Pool
	// Value is empty if the pool has no spreadBy, or no value is known for it yet.
	Value string
}

// NewTarget returns the target of a pool in a value.
func NewTarget(pool *v1alpha1.Pool, value string) Target {
	name := pool.Name
	if value != "" {
		name += "." + value // A pool's name has no dot.
	}
	return Target{Name: LabelValue(name), Pool: pool, Value: value}
}

// Discovers says whether a pool takes its values from the nodes.
func Discovers(pool *v1alpha1.Pool) bool {
	return pool.SpreadBy != "" && len(pool.Values) == 0
}

// targetsOf returns a pool's targets, sorted by value. A pool for which no value is known gets one
// target on all of its nodes, so that its Pending pods can make a node autoscaler add the first.
func targetsOf(pool *v1alpha1.Pool, found []string) []Target {
	var values []string
	for _, value := range pool.Values {
		values = append(values, string(value))
	}
	if Discovers(pool) {
		values = slices.Clone(found)
	}
	if len(values) == 0 {
		values = []string{""}
	}
	slices.Sort(values)
	var targets []Target
	for _, value := range slices.Compact(values) {
		targets = append(targets, NewTarget(pool, value))
	}
	return targets
}

// LabelValue returns a name as it is or, if it is too long for a label, its start and a digest.
func LabelValue(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	digest := Digest([]byte(name))
	return name[:validation.LabelValueMaxLength-1-len(digest)] + "-" + digest
}

// Digest is a 40-bit hash in hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:5])
}
