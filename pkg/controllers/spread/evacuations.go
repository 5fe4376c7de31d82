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

// closed reports whether Evacuations cover every node that a target's pods could ever use, or for
// a nil target, the template's. Any other target may still be tried: its pods avoid those nodes.
func (s surveyor) closed(target *split.Target) bool {
	placement := evacuation.PlacementOf(s.pod)
	if target != nil {
		placement.NodeSelector = steer.NodeSelector(placement.NodeSelector, target)
	}
	return s.evacuated.Confines(placement)
}
