package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"
)

func named(name string, aliases ...string) Descriptor {
	return Descriptor{Name: name, Aliases: aliases, New: func(context.Context, app.ControllerContext) (Controller, error) {
		return nil, NotApplicable("a test")
	}}
}

// oneFlag is Options with a flag of that name, which is invalid if it is "bad".
type oneFlag string

func (f oneFlag) AddFlags(flags *pflag.FlagSet) { flags.Bool(string(f), false, "") }

func (f oneFlag) Validate() error {
	if f == "bad" {
		return errors.New("bad flag")
	}
	return nil
}

func requireError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func TestSelect(t *testing.T) {
	optional := named("three")
	optional.DisabledByDefault = true
	r, err := New(named("one", "uno"), named("two"), optional)
	if err != nil {
		t.Fatal(err)
	}
	for selection, want := range map[string]string{
		"*":          "[one two]",
		"*,three":    "[one two three]",
		"three,uno":  "[one three]",
		"*, -uno":    "[two]",
		"-one,*":     "[two]",
		"one,-uno":   "[one]",
		"-uno,one,*": "[two]",
	} {
		selected, err := r.Select(strings.Split(selection, ","))
		var names []string
		for _, d := range selected {
			names = append(names, d.Name)
		}
		if got := fmt.Sprint(names); got != want || err != nil {
			t.Errorf("%s selects %s, %v; want %s", selection, got, err, want)
		}
	}
	for _, selection := range [][]string{nil, {"-one"}, {"*", "-one", "-two"}, {"*", "four"}, {"*", "-four"}, {"-*"}, {"One"}} {
		_, err := r.Select(selection)
		requireError(t, err, "valid names are one (uno), two, three")
	}
}

func TestNewRefuses(t *testing.T) {
	for want, descriptors := range map[string][]Descriptor{
		`"a" and "a" both use the name "a"`: {named("a"), named("a")},
		`"a" and "b" both use the name "a"`: {named("a"), named("b", "a")},
		`"a" and "b" both use the name "x"`: {named("a", "x"), named("b", "x")},
		`invalid controller name "-a"`:      {named("-a")},
		`invalid controller name ""`:        {named("")},
		"no constructor":                    {{Name: "a"}},
	} {
		_, err := New(descriptors...)
		requireError(t, err, want)
	}
}

func TestAddFlagsFindsDuplicates(t *testing.T) {
	a, b, c := named("a"), named("b"), named("c")
	a.Options, b.Options, c.Options = oneFlag("port"), oneFlag("max-size"), oneFlag("max_size")
	r, err := New(a, b, c)
	if err != nil {
		t.Fatal(err)
	}
	sections := &cliflag.NamedFlagSets{}
	sections.FlagSet("host").Int("port", 0, "")
	err = r.AddFlags(sections)
	requireError(t, err, "--port is defined by both host and a")
	requireError(t, err, "--max-size is defined by both b and c")
}

type sharedText struct{ cliflag.StringFlag }

func (*sharedText) Shared()                         {}
func (s *sharedText) AddFlags(flags *pflag.FlagSet) { flags.Var(s, "zone", "") }
func (*sharedText) Validate() error                 { return nil }

func TestSharedFlagSetsEveryController(t *testing.T) {
	a, b, first, second := named("a"), named("b"), &sharedText{}, &sharedText{}
	a.Options, b.Options = first, second
	r, err := New(a, b)
	sections := &cliflag.NamedFlagSets{}
	if err := errors.Join(err, r.AddFlags(sections), sections.FlagSet("a").Parse([]string{"--zone=north"})); err != nil {
		t.Fatal(err)
	}
	if first.Value() != "north" || second.Value() != "north" {
		t.Errorf("the controllers got %q and %q", first.Value(), second.Value())
	}
}

type cachingController struct {
	ControllerFunc
	caching bool
}

func (c *cachingController) RunCaches(context.Context) { c.caching = true }

func TestRunController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := named("a")
		if running, enabled, err := d.RunController(t.Context(), app.ControllerContext{}); running != nil || enabled || err != nil {
			t.Errorf("a controller that does not apply gives %v, %t, %v", running, enabled, err)
		}

		failure := make(chan error)
		built := &cachingController{ControllerFunc: func(context.Context) error { return <-failure }}
		d.New = func(context.Context, app.ControllerContext) (Controller, error) { return built, nil }
		running, enabled, err := d.RunController(t.Context(), app.ControllerContext{})
		if err != nil || !enabled || running.Name() != "a" {
			t.Fatalf("got %v, %t, %v", running, enabled, err)
		}
		health := running.(controller.HealthCheckable).HealthChecker()
		synctest.Wait()
		if err := health.Check(nil); err != nil || !built.caching {
			t.Errorf("while it runs, its health is %v and its caches run: %t", err, built.caching)
		}
		failure <- errors.New("broken")
		synctest.Wait()
		requireError(t, health.Check(nil), "broken")

		d.Options = oneFlag("bad")
		_, _, err = d.RunController(t.Context(), app.ControllerContext{})
		requireError(t, err, "a: bad flag")
	})
}
