// Package simulation has only tests. They run the Spread's pure steps against a model of a cluster,
// through seeded faults, and check the invariants of docs/concepts.md.
package simulation
