package spread

import (
	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/internal/spread/split"
	"github.com/balancermanager/balancer-manager/internal/spread/steer"
)

// evacuationsChanged has every Spread laid out again, since any may have a target there or a pod to steer.
func (c *controller) evacuationsChanged(before, after evacuation.Set) {
	if before.Digest() != after.Digest() {
		c.topology.changed()
		c.enqueueInterested(func(workloadKey, *interest) bool { return true })
	}
}

// avoidance is what the Evacuations mean for the pods of one target.
type avoidance struct {
	// Set has the nodes that they must keep away from.
	evacuation.Set
	// closed is set if those are all that they could ever use. Any other target may still be tried.
	closed bool
}

// avoidanceOf takes a nil target for the pods that may run anywhere.
func (s surveyor) avoidanceOf(target *split.Target) avoidance {
	if s.evacuated.Empty() {
		return avoidance{}
	}
	placement := evacuation.PlacementOf(s.pod)
	if target != nil {
		placement.NodeSelector = steer.NodeSelector(placement.NodeSelector, target)
	}
	around := s.evacuated.Around(placement)
	return avoidance{around, around.Confines(placement)}
}

// avoidanceAt takes a negative index for the pods that may run anywhere.
func (l *layout) avoidanceAt(index int) avoidance {
	if index < 0 {
		return l.anywhere
	}
	return l.sites[index].avoidance
}
