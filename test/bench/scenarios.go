package main

// scenario is a fleet, and what happens to it.
type scenario struct {
	name, summary string
	// reshape turns the reference fleet into this scenario's.
	reshape func(*shape)
	// growthAtStart is how many more replicas of each target the Balancers want than there are.
	growthAtStart int
	steps         []step
	// withoutPeers and withoutFloor are set where those have nothing to do.
	withoutPeers, withoutFloor bool
	// live has real controllers and a scheduler make the pods, in place of a stored fleet and steps.
	live bool
}

// shape returns the scenario's fleet for a reference fleet of that many Balancers.
func (s scenario) shape(balancers int) shape {
	reference := shape{balancers: balancers, namespaces: 10, targets: zones, podsPerTarget: 10}
	s.reshape(&reference)
	return reference
}

func scenarios() []scenario {
	resizing := []step{(*trial).resizeAtStart, (*trial).scaleAll, (*trial).scaleSingly}
	same := func(*shape) {}
	return []scenario{{
		name: "reference", summary: "the reference fleet",
		reshape: same, growthAtStart: 1, steps: append(resizing, (*trial).injectFaults, (*trial).stayIdle),
	}, {
		name: "one-namespace", summary: "one namespace holds everything",
		reshape: func(s *shape) { s.namespaces = 1 }, growthAtStart: 1, steps: resizing,
	}, {
		name: "expressions", summary: "selectors have only expressions",
		reshape: func(s *shape) { s.expressions = true }, growthAtStart: 1, steps: resizing,
	}, {
		name: "custom-resources", summary: "the targets are custom resources",
		reshape: func(s *shape) { s.customTargets = true }, growthAtStart: 1, steps: resizing,
	}, {
		name: "giant", summary: "one Balancer has 100 targets",
		reshape: func(s *shape) {
			*s = shape{balancers: 1, namespaces: 1, targets: 100, podsPerTarget: max(1, s.balancers/10)}
		},
		growthAtStart: 1, steps: resizing,
	}, {
		name: "strangers", summary: "95% of the pods belong to no Balancer",
		reshape: func(s *shape) {
			s.balancers = max(1, s.balancers/20)
			s.strangers = 19 * s.pods()
		},
		growthAtStart: 1, steps: resizing,
	}, {
		name: "rollout", summary: "every workload has a rolling update",
		reshape: same, steps: []step{(*trial).reportAtStart, (*trial).rollOut}, withoutFloor: true,
	}, {
		name: "dead-zone", summary: "a zone dies under all Balancers",
		reshape: same, steps: []step{(*trial).reportAtStart, (*trial).killZone},
	}, {
		name: "scale-up", summary: "a Deployment grows from 0, at 1:3 over two zones",
		reshape: func(s *shape) { *s = shape{balancers: 1, targets: 1, podsPerTarget: s.balancers / 2} }, live: true,
	}, {
		name: "big-deployment", summary: "one Spread has 5,000 pods, and gets a tenth more",
		reshape: func(s *shape) {
			*s = shape{balancers: 1, namespaces: 1, targets: zones, podsPerTarget: 5*s.balancers/zones + 1, spreads: true}
		},
		steps: []step{(*trial).adoptAtStart, (*trial).admitSingly, (*trial).admitAtOnce}, withoutPeers: true, withoutFloor: true,
	}, {
		name: "growing-spreads", summary: "every Spread's Deployment gets a tenth more pods at once",
		reshape: func(s *shape) { s.spreads = true }, steps: []step{(*trial).adoptAtStart, (*trial).admitAtOnce}, withoutPeers: true, withoutFloor: true,
	}, {
		name: "tenfold", summary: "ten times the Balancers, and five times the pods",
		reshape: func(s *shape) { s.balancers, s.podsPerTarget = 10*s.balancers, s.podsPerTarget/2 }, growthAtStart: 1, steps: resizing,
	}, {
		name: "spreads", summary: "Spreads over three zones take the place of the Balancers",
		reshape: func(s *shape) { s.spreads = true }, withoutPeers: true,
		steps: []step{(*trial).adoptAtStart, (*trial).admitSingly, (*trial).askThePlugin, (*trial).stayIdle, (*trial).killZoneUnderSpreads},
	}, {
		name: "leases", summary: "5,000 nodes renew their Leases",
		reshape: func(s *shape) { s.balancers, s.leastNodes = 1, 5*s.balancers },
		steps:   []step{(*trial).reportAtStart, (*trial).renewLeases}, withoutPeers: true, withoutFloor: true,
	}}
}
