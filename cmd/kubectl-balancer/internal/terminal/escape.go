// Package terminal writes for people. Text that comes from an object, a file or a server goes through
// it, so that it cannot move the cursor, recolour the screen or forge a line.
package terminal

import (
	"strings"

	"github.com/balancermanager/balancer-manager/internal/printable"
)

// Escape spells out every control character, line breaks included.
func Escape(text string) string { return printable.Escape(text) }

// EscapeLines is [Escape], but keeps line feeds. JSON that is indented with spaces keeps its meaning.
func EscapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	return strings.Join(lines, "\n")
}
