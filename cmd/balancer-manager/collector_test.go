package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestCollectorFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	await := func(want uint64) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 1000 {
			runtime.GC()
			if metrics.Read(percent); percent[0].Value.Uint64() == want {
				return
			}
		}
		t.Fatalf("GOGC is %d, want %d", percent[0].Value.Uint64(), want)
	}
	paceCollector()
	large := make([]byte, 4*leastGarbage)
	await(leastPercent)
	runtime.KeepAlive(large)
	await(100)
}
