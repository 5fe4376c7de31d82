// Package evacuate implements "kubectl balancer evacuate".
package evacuate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/output"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
)

type options struct {
	config             genericclioptions.RESTClientGetter
	format             output.Format
	undo, dryRun, wait bool
	timeout            time.Duration
}

// NewCommand returns the evacuate command.
func NewCommand(config genericclioptions.RESTClientGetter) *cobra.Command {
	o := &options{config: config}
	command := &cobra.Command{
		Use:   "evacuate SELECTOR",
		Short: "Have every Spread and Balancer cover the pods on some nodes",
		Long: `Taint the nodes that a label selector matches with ` + v1alpha1.EvacuateTaint + `:NoSchedule, so that
every Spread, and every Balancer with a fallback, starts stand-ins for its pods there. Show that cover
coming up, in all namespaces, and name the workloads that cannot be covered. It evicts nothing itself.

It fails if one of them cannot cover its pods, or has not within the timeout. The taint then stays.`,
		Example: `  # See what losing a zone would mean
  kubectl balancer evacuate topology.kubernetes.io/zone=eu-west-1a --dry-run

  # Leave the zone, and come back
  kubectl balancer evacuate topology.kubernetes.io/zone=eu-west-1a
  kubectl balancer evacuate topology.kubernetes.io/zone=eu-west-1a --undo`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one label selector for the nodes, such as topology.kubernetes.io/zone=eu-west-1a")
			}
			return nil
		},
		RunE: o.run,

		ValidArgsFunction: live.Completion{Config: config, Resources: []schema.GroupVersionResource{corev1.SchemeGroupVersion.WithResource("nodes")}, Words: labelSelectors}.Complete,
	}
	flags := command.Flags()
	flags.BoolVar(&o.undo, "undo", false, "Remove the taint.")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Show what would happen, and change nothing.")
	flags.BoolVar(&o.wait, "wait", true, "Wait until the stand-ins are Ready.")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "How long to wait for the stand-ins. 0 means for ever.")
	o.format.AddFlag(command)
	return command
}

func labelSelectors(node metav1.Object) []string {
	var selectors []string
	for key, value := range node.GetLabels() {
		selectors = append(selectors, key+"="+value)
	}
	return selectors
}

type clients struct {
	core     corev1client.CoreV1Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
	mapper   meta.RESTMapper
}

func newClients(getter genericclioptions.RESTClientGetter) (*clients, error) {
	config, err := getter.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	var c clients
	if c.core, err = corev1client.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfig(config); err != nil {
		return nil, err
	}
	c.mapper, err = getter.ToRESTMapper()
	return &c, err
}

func (o *options) run(command *cobra.Command, args []string) error {
	ctx := command.Context()
	selector, err := labels.Parse(args[0])
	if err != nil {
		return fmt.Errorf("%q is not a label selector: %w", args[0], err)
	}
	if selector.Empty() {
		return errors.New("refusing an empty selector, which selects every node")
	}
	c, err := newClients(o.config)
	if err != nil {
		return err
	}
	all, err := c.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	nodes := selectNodes(all.Items, selector)
	switch {
	case len(nodes.selected) == 0:
		return fmt.Errorf("no node has labels that match %q", selector)
	case o.undo:
		if err := o.mark(ctx, c, nodes.tainted); err != nil {
			return err
		}
		return o.printer(command).Print(&report{Nodes: nodes.tainted, Undo: true, DryRun: o.dryRun})
	case len(nodes.selected) == len(all.Items):
		return fmt.Errorf("refusing %q, which selects every node: stand-ins would have nowhere to run", selector)
	case len(nodes.refuges) == 0:
		return fmt.Errorf("refusing %q, which selects every node that takes pods: the others are being evacuated, cordoned, down or for the control plane", selector)
	}
	return o.evacuate(command, c, nodes)
}

func (o *options) printer(command *cobra.Command) *output.Printer {
	return &output.Printer{Format: o.format, Out: command.OutOrStdout(), Redraw: o.waits()}
}

func (o *options) waits() bool { return o.wait && !o.dryRun && !o.undo }

func (o *options) mark(ctx context.Context, c *clients, nodes []string) error {
	if o.dryRun {
		return nil
	}
	err := eachNode(nodes, func(_ int, name string) error {
		return setTaint(ctx, c.core.Nodes(), name, !o.undo)
	})
	if err != nil {
		return fmt.Errorf("%w\nOther nodes may have been changed. Running the command again is safe", err)
	}
	return nil
}

// evacuate does all its reading before it taints, so that a missing permission changes nothing.
func (o *options) evacuate(command *cobra.Command, c *clients, nodes nodeSelection) error {
	ctx := command.Context()
	source, snapshot, err := live.Open(ctx, c.dynamic, metav1.NamespaceAll, command.ErrOrStderr())
	if err != nil {
		return err
	}
	residents, err := c.residents(ctx, nodes.selected)
	if err != nil {
		return err
	}
	r := &report{Nodes: nodes.selected, DryRun: o.dryRun}
	r.Balancers, r.Uncovered = assess(residents, snapshot, nodes)
	if err := c.update(ctx, r, snapshot, nodes.leaving); err != nil {
		return err
	}
	if err := o.mark(ctx, c, nodes.selected); err != nil {
		return err
	}

	printer := o.printer(command)
	if o.waits() && !r.complete() {
		waiting, cancel := live.WithTimeout(ctx, o.timeout)
		defer cancel()
		err = source.Watch(waiting, func(snapshot live.Snapshot) (bool, error) {
			if err := c.update(waiting, r, snapshot, nodes.leaving); err != nil || o.format != "" {
				return r.complete(), err
			}
			return r.complete(), printer.Print(r)
		})
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("not all cover is up after %v; the nodes stay tainted until --undo", o.timeout)
		}
	}
	if failed := r.failures(); failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d Spreads and Balancers cannot cover their pods", failed, failed+len(r.Balancers)))
	}
	return errors.Join(err, printer.Print(r))
}
