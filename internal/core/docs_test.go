package core

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestArchitectureNamesTheRules(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	var code string
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		code += read(file)
	}
	_, table, _ := strings.Cut(read("../../docs/architecture.md"), "| Step | Rule | Says |")
	table, _, _ = strings.Cut(table, "\n\n")

	for _, rule := range regexp.MustCompile("(?:\\| |, )`(\\w+)`").FindAllStringSubmatch(table, -1) {
		if !strings.Contains(code, ") "+rule[1]+"(") {
			t.Errorf("the docs name the rule %s, which the code lacks", rule[1])
		}
	}
	// The rules that judge and step list, one to a line.
	listed := regexp.MustCompile(`(?m)^\t+(?:d|\(\*decider\))\.(\w+)(?:\(\)|,)$`).FindAllStringSubmatch(read("judge.go")+read("step.go"), -1)
	if len(listed) == 0 {
		t.Error("found no rules in the code")
	}
	for _, rule := range listed {
		if !strings.Contains(table, "`"+rule[1]+"`") {
			t.Errorf("the docs lack the rule %s", rule[1])
		}
	}
}
