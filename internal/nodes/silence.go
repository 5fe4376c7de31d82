package nodes

import "time"

const (
	// minRenewal is how often a kubelet renews its Lease by default. No node is expected to do so sooner.
	minRenewal = 10 * time.Second
	// settleTime lets renewals that were held up together all arrive.
	settleTime = 300 * time.Millisecond
)

// heartbeat is a node's last renewal of its Lease. Its times are those of our own clock as the
// renewal arrived, so the node's clock does not matter.
type heartbeat struct {
	node, zone string
	at         time.Time
	interval   time.Duration
	// onTime is set if it followed the one before without delay.
	onTime bool
}

// due is the latest that the next renewal arrives: a kubelet adds up to 4%, and we gather them.
func (h *heartbeat) due() time.Time { return h.at.Add(h.interval + h.interval/25 + gatherTime) }

// patience is how long after a renewal the next one is late.
func (h *heartbeat) patience() time.Duration { return h.interval + h.interval/5 }

// silentZones returns the heartbeats of each zone that has fallen silent by itself. Disturbed is when
// renewals were last kept from us, or from the API server.
//
// A zone is silent if it has two nodes or more, all of them are late, and a node elsewhere has
// renewed on time since the first of them failed to. Without that witness, the fault may be ours,
// the API server's or the whole cluster's.
func silentZones(beats []heartbeat, disturbed, now time.Time) (silent [][]heartbeat) {
	byZone, witnessed := map[string][]heartbeat{}, map[string]time.Time{}
	for _, beat := range beats {
		byZone[beat.zone] = append(byZone[beat.zone], beat)
		if beat.onTime && now.Sub(beat.at) >= settleTime && beat.at.After(witnessed[beat.zone]) {
			witnessed[beat.zone] = beat.at
		}
	}
	for zone, members := range byZone {
		last := members[0]
		for _, beat := range members {
			if beat.at.After(last.at) {
				last = beat
			}
		}
		if zone == "" || len(members) < 2 || now.Sub(last.at) < last.patience() || now.Sub(disturbed) < last.patience() {
			continue
		}
		missed := last.due()
		for _, beat := range members {
			// A node that had stopped before the others says nothing about when they did.
			if due := beat.due(); due.After(last.at) && due.Before(missed) {
				missed = due
			}
		}
		for _, at := range witnessed {
			if at.After(missed) {
				silent = append(silent, members)
				break
			}
		}
	}
	return silent
}
