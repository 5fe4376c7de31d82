// Package simulation holds only tests. They drive the real observe, place and step through a
// simulated cluster, with random policies, edits, faults, stale caches and restarts, and check
// the invariants after every write. A seed decides everything, so a failure can be replayed:
//
//	go test ./internal/simulation -steps 1000000 -seed 1
package simulation
