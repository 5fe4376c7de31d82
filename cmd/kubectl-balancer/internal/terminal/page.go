package terminal

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// Style is how a span looks where colour is allowed. Its value is the SGR parameter.
type Style int

// The styles.
const (
	Plain  Style = 0
	Bold   Style = 1
	Faint  Style = 2
	Red    Style = 31
	Green  Style = 32
	Yellow Style = 33
	Purple Style = 35
	Cyan   Style = 36
)

// Span is text in one style. Only a style can make one, and that escapes the text.
type Span struct {
	style Style
	text  string
	// padding is the spaces after the text. They are made only as the page is written.
	padding int
}

// Text returns a span in this style.
func (s Style) Text(text string) Span { return Span{style: s, text: Escape(text)} }

// Textf is [Style.Text] with a format.
func (s Style) Textf(format string, args ...any) Span { return s.Text(fmt.Sprintf(format, args...)) }

// Width is the number of characters in the span.
func (s Span) Width() int { return utf8.RuneCountInString(s.text) + s.padding }

// Pad fills the span with spaces up to a width.
func (s Span) Pad(width int) Span {
	s.padding += max(0, width-s.Width())
	return s
}

// Page is lines of spans.
type Page struct{ lines [][]Span }

// Line adds a line.
func (p *Page) Line(spans ...Span) { p.lines = append(p.lines, spans) }

// Paragraph adds an empty line, unless the page is empty.
func (p *Page) Paragraph() {
	if len(p.lines) > 0 {
		p.Line()
	}
}

// Table adds rows of equal length, with their columns aligned.
func (p *Page) Table(rows [][]Span) {
	const gap = 3
	widths := map[int]int{}
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], cell.Width())
		}
	}
	for _, row := range rows {
		line := make([]Span, len(row))
		for column, cell := range row {
			line[column] = cell.Pad(widths[column] + gap)
		}
		line[len(row)-1] = row[len(row)-1]
		p.Line(line...)
	}
}

// Render returns the page as text.
func (p *Page) Render(colour bool) string {
	var page strings.Builder
	_ = p.Write(&page, colour) // A Builder takes all.
	return page.String()
}

// Write writes the page, a line at a time.
func (p *Page) Write(out io.Writer, colour bool) error {
	for _, spans := range p.lines {
		var line strings.Builder
		for _, span := range spans {
			text := span.text + strings.Repeat(" ", span.padding)
			if colour && span.style != Plain && text != "" {
				fmt.Fprintf(&line, "\x1b[%dm%s\x1b[0m", span.style, text)
			} else {
				line.WriteString(text)
			}
		}
		if _, err := fmt.Fprintln(out, strings.TrimRight(line.String(), " ")); err != nil {
			return err
		}
	}
	return nil
}
