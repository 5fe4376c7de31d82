package spread

import (
	"time"

	"github.com/balancermanager/balancer-manager/internal/core"
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

// restTime is how long a workload asks for no turn after a write has failed.
const restTime = 5 * time.Second

// rest stands in for the queue's backoff, which never grows for a move: the sync after a failed one
// only asks for a turn, and so succeeds.
func (c *controller) rest(spread *v1alpha1.Spread) {
	s := c.lockState(spread)
	defer s.mu.Unlock()
	s.restsUntil = c.clock.Now().Add(restTime)
}

// claimOf returns a workload's claim on the cluster's pace. While the API server refuses to let its
// extra pods be handed over or deleted, it starts no more, and those that it has hold up nobody.
// The state must be locked.
func (s *state) claimOf(decision *seating.Decision, clock *core.Clock) pace.Claim {
	claim := decision.Claim
	for _, verb := range []seating.Verb{seating.HandOver, seating.Delete} {
		if _, refused := s.refusals[write{verb: verb}]; refused {
			return pace.Claim{Replicas: claim.Replicas}
		}
	}
	if !clock.Reached(s.restsUntil) {
		claim.Wanted = pace.Pods{}
	}
	return claim
}
