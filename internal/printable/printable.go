// Package printable makes text from an object, a file or a server safe to show to people.
package printable

import (
	"fmt"
	"strings"
	"unicode"
)

// Escape spells out every control character, line breaks included, as \uXXXX, and replaces bytes
// that are not UTF-8. The escaper of cli-runtime would let C1 controls, backspace and bell through.
func Escape(text string) string {
	plain := 0
	for plain < len(text) && ' ' <= text[plain] && text[plain] <= '~' {
		plain++
	}
	if plain == len(text) {
		return text
	}
	var escaped strings.Builder
	escaped.WriteString(text[:plain])
	for _, r := range text[plain:] {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
