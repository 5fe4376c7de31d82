package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	cliflag "k8s.io/component-base/cli/flag"
)

// Registry is the list of controllers that a host can run.
type Registry struct {
	descriptors []Descriptor
	// canonical maps each name and alias to its Descriptor.Name.
	canonical map[string]string
}

// New returns a Registry of the descriptors, in their order. No two may share a name or an alias.
func New(descriptors ...Descriptor) (*Registry, error) {
	r := &Registry{descriptors: slices.Clone(descriptors), canonical: map[string]string{}}
	for _, d := range descriptors {
		if d.New == nil {
			return nil, fmt.Errorf("controller %q has no constructor", d.Name)
		}
		for _, name := range append([]string{d.Name}, d.Aliases...) {
			if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
				return nil, fmt.Errorf("invalid controller name %q: %s", name, strings.Join(problems, "; "))
			}
			if other, taken := r.canonical[name]; taken {
				return nil, fmt.Errorf("controllers %q and %q both use the name %q", other, d.Name, name)
			}
			r.canonical[name] = d.Name
		}
	}
	return r, nil
}

// Select returns the controllers that a --controllers value enables. As in kube-controller-manager,
// "foo" enables a controller, "-foo" disables it, the first mention wins, and "*" stands for all
// that are on by default.
func (r *Registry) Select(selection []string) ([]Descriptor, error) {
	var defaults bool
	chosen := map[string]bool{}
	for _, item := range selection {
		item = strings.TrimSpace(item)
		if item == "*" {
			defaults = true
			continue
		}
		alias, disabled := strings.CutPrefix(item, "-")
		name, known := r.canonical[alias]
		if !known {
			return nil, fmt.Errorf("unknown controller %q; valid names are %s", alias, r.names())
		}
		if _, mentioned := chosen[name]; !mentioned {
			chosen[name] = !disabled
		}
	}

	selected := slices.DeleteFunc(slices.Clone(r.descriptors), func(d Descriptor) bool {
		if enabled, mentioned := chosen[d.Name]; mentioned {
			return !enabled
		}
		return !defaults || d.DisabledByDefault
	})
	if len(selected) == 0 {
		return nil, fmt.Errorf(`no controller is selected ("-foo" only takes away, as in "*,-foo"); valid names are %s`, r.names())
	}
	return selected, nil
}

func (r *Registry) names() string {
	names := make([]string, len(r.descriptors))
	for i, d := range r.descriptors {
		names[i] = d.Name
		if len(d.Aliases) > 0 {
			names[i] += " (" + strings.Join(d.Aliases, ", ") + ")"
		}
	}
	return strings.Join(names, ", ")
}

// AddFlags adds a section for each controller that has options. A flag that is in two sections is
// an error: pflag would drop the second in silence, and its setting would have no effect.
func (r *Registry) AddFlags(sections *cliflag.NamedFlagSets) error {
	shared := map[string]*pflag.Flag{}
	for _, d := range r.descriptors {
		if d.Options == nil {
			continue
		}
		own, section := pflag.NewFlagSet(d.Name, pflag.ContinueOnError), sections.FlagSet(d.Name)
		d.Options.AddFlags(own)
		own.VisitAll(func(flag *pflag.Flag) {
			_, isShared := flag.Value.(SharedValue)
			if first := shared[flag.Name]; isShared && first != nil {
				first.Value = bothValues{first.Value, flag.Value}
				return
			}
			if section.AddFlag(flag); isShared {
				shared[flag.Name] = flag
			}
		})
	}

	var errs []error
	owners := map[pflag.NormalizedName]string{}
	for _, section := range sections.Order {
		flags := sections.FlagSet(section)
		flags.VisitAll(func(flag *pflag.Flag) {
			name := cliflag.WordSepNormalizeFunc(flags, flag.Name)
			if owner, taken := owners[name]; taken {
				errs = append(errs, fmt.Errorf("flag --%s is defined by both %s and %s", name, owner, section))
			}
			owners[name] = section
		})
	}
	return errors.Join(errs...)
}

// bothValues sets two values from one flag.
type bothValues struct {
	pflag.Value
	second pflag.Value
}

func (b bothValues) Set(text string) error { return errors.Join(b.Value.Set(text), b.second.Set(text)) }
