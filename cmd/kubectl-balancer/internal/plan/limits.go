package plan

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Together, these limits keep the command within 512 MiB of memory.
const (
	// maxInputBytes bounds all input together, with its YAML aliases expanded.
	maxInputBytes = 16 << 20
	// maxDocumentBytes and maxDocumentEntries bound what is decoded at once. Decoding takes some
	// tens of bytes for each byte of text, and about a kilobyte for each entry, however short.
	maxDocumentBytes   = 4 << 20
	maxDocumentEntries = 200_000
	// maxRangeLength bounds the totals of one --replicas.
	maxRangeLength = 10_000
	// maxCells bounds the result: the totals times the targets, over all plans.
	maxCells = 200_000
	// maxSeats bounds the time that Spreads take, as they place their replicas one by one.
	maxSeats = 200_000
	// softMemoryLimit has garbage collected in time. The heap would otherwise grow to twice what is in
	// use, and on a busy machine to more.
	softMemoryLimit = 400 << 20
)

var (
	errInputTooLarge    = fmt.Errorf("the input is larger than the limit of %d MiB", maxInputBytes>>20)
	errDocumentTooLarge = fmt.Errorf("a document is larger than the limit of %d MiB or %d entries: put --- between its objects", maxDocumentBytes>>20, maxDocumentEntries)
)

// extent is the size of some YAML.
type extent struct{ bytes, entries int }

// plus stops just above the limits, since nested aliases could overflow an int.
func (e extent) plus(other extent) extent {
	return extent{min(e.bytes+other.bytes, maxInputBytes+1), min(e.entries+other.entries, maxDocumentEntries+1)}
}

func (e extent) fitsADocument() bool {
	return e.bytes <= maxDocumentBytes && e.entries <= maxDocumentEntries
}

// checkLimits returns how much of room, in bytes, is left after content.
func checkLimits(content []byte, room int) (int, error) {
	if room -= len(content); room < 0 {
		return 0, errInputTooLarge
	}
	for document := range bytes.SplitSeq(content, []byte("\n---")) {
		written := extent{len(document), countEntries(document)}
		if !written.fitsADocument() {
			return 0, errDocumentTooLarge
		}
		added := addedByAliases(document)
		if room -= added.bytes; room < 0 {
			return 0, fmt.Errorf("with its YAML aliases expanded, %w", errInputTooLarge)
		}
		if !written.plus(added).fitsADocument() {
			return 0, fmt.Errorf("with its YAML aliases expanded, %w", errDocumentTooLarge)
		}
	}
	return room, nil
}

// countEntries counts the characters that can begin an entry of a list or a map. Parsing would
// leave out those in strings, but it takes the very memory that is to be bounded.
func countEntries(document []byte) (entries int) {
	for i, char := range document {
		switch char {
		case '[', '{', ',', ':', '?':
			entries++
		case '-':
			// An item's dash is followed by white space, of which YAML also has some outside ASCII.
			if i+1 < len(document) && (document[i+1] <= ' ' || document[i+1] > '~') {
				entries++
			}
		}
	}
	return entries
}

// addedByAliases is how much a document grows as it is decoded. The decoder limits how many aliases
// there are, but not how much each repeats.
func addedByAliases(document []byte) (added extent) {
	var root yaml.Node
	if !bytes.Contains(document, []byte("*")) || yaml.Unmarshal(document, &root) != nil {
		return extent{} // The decoder reports all that is wrong with the syntax.
	}
	anchored := map[*yaml.Node]extent{}
	var measure func(*yaml.Node) extent
	measure = func(node *yaml.Node) extent {
		if node.Kind == yaml.AliasNode {
			added = added.plus(anchored[node.Alias])
			return anchored[node.Alias]
		}
		total := extent{1 + len(node.Value), 1}
		for _, child := range node.Content {
			total = total.plus(measure(child))
		}
		if node.Anchor != "" {
			anchored[node] = total
		}
		return total
	}
	measure(&root)
	return added
}
