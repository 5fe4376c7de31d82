package spread

import (
	"github.com/balancermanager/balancer-manager/internal/spread/pace"
	"github.com/balancermanager/balancer-manager/internal/spread/seating"
)

// claimOf returns a workload's claim on the cluster's pace. While the API server refuses to let its
// extra pods be handed over or deleted, it starts no more, and those that it has hold up nobody.
// The state must be locked.
func (s *state) claimOf(decision *seating.Decision) pace.Claim {
	for _, verb := range []seating.Verb{seating.HandOver, seating.Delete} {
		if _, refused := s.refusals[write{verb: verb}]; refused {
			return pace.Claim{Replicas: decision.Claim.Replicas}
		}
	}
	return decision.Claim
}
