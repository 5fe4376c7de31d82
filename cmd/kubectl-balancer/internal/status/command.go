// Package status implements "kubectl balancer status".
package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/output"
	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/terminal"
)

type options struct {
	config                     genericclioptions.RESTClientGetter
	format                     output.Format
	allNamespaces, watch, wait bool
	onlyProblems               bool
	timeout                    time.Duration
}

// NewCommand returns the status command.
func NewCommand(config genericclioptions.RESTClientGetter) *cobra.Command {
	o := &options{config: config}
	command := &cobra.Command{
		Use:   "status [NAME | spread/NAME | balancer/NAME]",
		Short: "Show what each target has, and why",
		Example: `  # Follow everything in all namespaces
  kubectl balancer status -A --watch

  # What is wrong now, and how much is in each pool and zone
  kubectl balancer status -A --problems

  # Hold a pipeline until web has settled
  kubectl balancer status web --wait --timeout=10m`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,

		ValidArgsFunction: live.Completion{Config: config, Namespaced: true, Resources: []schema.GroupVersionResource{live.Spreads, live.Balancers}}.Complete,
	}
	flags := command.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Show all namespaces, and totals by pool and zone.")
	flags.BoolVar(&o.onlyProblems, "problems", false, "Show only what needs attention.")
	flags.BoolVarP(&o.watch, "watch", "w", false, "Show each change.")
	flags.BoolVar(&o.wait, "wait", false, "Exit once all that is shown is Ready and rolled out, for its current spec.")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "How long --wait waits before it fails. 0 means forever.")
	o.format.AddFlag(command)
	return command
}

func (o *options) run(command *cobra.Command, args []string) error {
	if command.Flags().Changed("timeout") && !o.wait {
		return errors.New("--timeout needs --wait")
	}
	selection, err := o.selection(args)
	if err != nil {
		return err
	}
	config, err := o.config.ToRESTConfig()
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	ctx := command.Context()
	// However short the wait, it ends with a state to show.
	opening, cancel := context.WithTimeout(ctx, max(o.timeout, time.Minute))
	defer cancel()
	source, snapshot, err := live.Open(opening, client, selection.namespace, command.ErrOrStderr())
	if err != nil {
		return err
	}
	printer := &output.Printer{Format: o.format, Out: command.OutOrStdout(), Redraw: o.watch}
	crashes := &crashFinder{pods: core}
	show := func(trees *forest) error {
		if o.format == "" || o.onlyProblems {
			if err := crashes.mark(ctx, trees); err != nil {
				// A watch outlasts an API server's restart.
				fmt.Fprintln(command.ErrOrStderr(), "Warning:", terminal.Escape(err.Error()))
			}
		}
		return printer.Print(newView(trees, o.onlyProblems))
	}
	trees := newForest(snapshot, selection)
	switch {
	case len(trees.roots) == 0 && (selection.name != "" || o.wait):
		return selection.notFound()
	case o.wait:
		return o.await(ctx, source, client, show, trees)
	case o.watch:
		return source.Watch(ctx, func(snapshot live.Snapshot) (bool, error) {
			return false, show(newForest(snapshot, selection))
		})
	}
	return show(trees)
}

func (o *options) selection(args []string) (s selection, err error) {
	if len(args) > 0 {
		if s, err = parseSelection(args[0]); err != nil {
			return s, err
		}
	}
	if o.allNamespaces {
		s.namespace = metav1.NamespaceAll
		return s, nil
	}
	s.namespace, _, err = o.config.ToRawKubeConfigLoader().Namespace()
	return s, err
}

// await prints the last state, whether or not it has settled.
func (o *options) await(ctx context.Context, source *live.Source, client dynamic.Interface, show func(*forest) error, trees *forest) error {
	ctx, cancel := live.WithTimeout(ctx, o.timeout)
	defer cancel()
	pending := trees.unsettled()
	err := source.Watch(ctx, func(snapshot live.Snapshot) (done bool, err error) {
		if trees = newForest(snapshot, trees.selection); len(trees.roots) == 0 {
			return false, trees.selection.notFound()
		}
		if o.watch {
			if err := show(trees); err != nil {
				return false, err
			}
		}
		if pending = trees.unsettled(); len(pending) == 0 {
			pending, err = trees.unseenChanges(ctx, client)
		}
		return len(pending) == 0, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.Join(append([]error{fmt.Errorf("not settled after %v", o.timeout)}, pending...)...)
	}
	if len(trees.roots) == 0 {
		return err
	}
	return errors.Join(err, show(trees))
}
