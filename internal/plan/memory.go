package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/facts"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// Memory is what one decision leaves for the next. A new process starts from the stored status.
type Memory struct {
	Status v1alpha1.BalancerStatus
	// seen is by target name.
	seen map[string]sighting
}

// sighting is a workload as the last decision saw it.
type sighting struct {
	uid      types.UID
	replicas int64
	shrink   *facts.Shrink
}

// Recall returns the memory that a stored status holds.
func Recall(stored *v1alpha1.BalancerStatus, now time.Time) Memory {
	status := stored.DeepCopy()
	for i := range status.Targets {
		core.Recall(&status.Targets[i].History, now)
	}
	return Memory{Status: *status}
}

// TargetStatus finds a target's status by name, looking at index i first. It is empty if there is none.
func TargetStatus(statuses []v1alpha1.TargetStatus, i int, name string) v1alpha1.TargetStatus {
	if i >= len(statuses) || statuses[i].Name != name {
		if i = slices.IndexFunc(statuses, func(s v1alpha1.TargetStatus) bool { return s.Name == name }); i < 0 {
			return v1alpha1.TargetStatus{}
		}
	}
	return statuses[i]
}
