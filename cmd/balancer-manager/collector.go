package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastGarbage keeps a small heap from being collected more often than Go's default would.
	leastGarbage = 24 << 20
	leastPercent = 30
)

// paceCollector lets a large heap grow by less than Go's 100% between collections, unless GOGC is
// set. The heap is nearly all caches, which make little garbage, so by default half of the
// process's memory would be idle.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	// This object goes with the next collection. It has a pointer, or it could share a slot that stays.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

func gcPercent(liveBytes uint64) int {
	return int(max(leastPercent, 100*leastGarbage/max(liveBytes, leastGarbage)))
}
