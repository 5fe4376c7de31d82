// Package evacuate implements "kubectl balancer evacuate".
package evacuate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/live"
	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/output"
	"github.com/balancermanager/balancer-manager/internal/evacuation"
	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	typed "github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned/typed/balancer/v1alpha1"
)

type options struct {
	config             genericclioptions.RESTClientGetter
	format             output.Format
	undo, dryRun, wait bool
	timeout, duration  time.Duration
}

// NewCommand returns the evacuate command.
func NewCommand(config genericclioptions.RESTClientGetter) *cobra.Command {
	o := &options{config: config}
	command := &cobra.Command{
		Use:   "evacuate SELECTOR",
		Short: "Move every Spread and Balancer off some nodes",
		Long: `Create an Evacuation for the nodes that a label selector matches, and taint them with
` + v1alpha1.EvacuateTaint + `:NoSchedule. Every Spread, and every Balancer with a fallback, then
covers its pods there: it starts stand-ins for them on other nodes. Nodes that join later are included.
Show the progress in all namespaces, and name the workloads that cannot be covered. No other pod is evicted.

It fails if one of them cannot cover its pods, or has not within the timeout. The Evacuation then stays.`,
		Example: `  # See who would not survive the loss of a zone
  kubectl balancer evacuate topology.kubernetes.io/zone=eu-west-1a --dry-run

  # Leave the zone for two hours
  kubectl balancer evacuate topology.kubernetes.io/zone=eu-west-1a --for=2h

  # Come back now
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
	flags.BoolVar(&o.undo, "undo", false, "Delete the Evacuation, and remove the taint.")
	flags.DurationVar(&o.duration, "for", 0, "How long from now the Evacuation lasts, as in 2h. 0 means until --undo.")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Show what would happen, and change nothing.")
	flags.BoolVar(&o.wait, "wait", true, "Wait until the stand-ins are Ready.")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "How long to wait for the stand-ins. 0 means forever.")
	command.MarkFlagsMutuallyExclusive("for", "undo")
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
	core        corev1client.CoreV1Interface
	evacuations typed.EvacuationInterface
	dynamic     dynamic.Interface
	mapper      meta.RESTMapper
}

func newClients(getter genericclioptions.RESTClientGetter) (*clients, error) {
	config, err := getter.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	core, coreErr := corev1client.NewForConfig(config)
	custom, customErr := typed.NewForConfig(config)
	untyped, untypedErr := dynamic.NewForConfig(config)
	mapper, mapperErr := getter.ToRESTMapper()
	if err := errors.Join(coreErr, customErr, untypedErr, mapperErr); err != nil {
		return nil, err
	}
	return &clients{core: core, evacuations: custom.Evacuations(), dynamic: untyped, mapper: mapper}, nil
}

// request is one run of the command.
type request struct {
	*options
	*clients
	command  *cobra.Command
	selector labels.Selector
	nodes    nodeSelection
	// wanted is the selector's Evacuation. If there can be none, taintOnly says why.
	wanted    *v1alpha1.Evacuation
	taintOnly error
	// same are the Evacuations that have this selector, and others the rest.
	same, others []*v1alpha1.Evacuation
}

func (o *options) run(command *cobra.Command, args []string) (err error) {
	ctx, r := command.Context(), &request{options: o, command: command}
	switch r.selector, err = labels.Parse(args[0]); {
	case err != nil:
		return fmt.Errorf("%q is not a label selector: %w", args[0], err)
	case r.selector.Empty():
		return errors.New("refusing an empty selector, which selects every node")
	case o.duration != 0 && o.duration < time.Second:
		return fmt.Errorf("--for is %v, and must be at least 1s", o.duration)
	}
	if r.clients, err = newClients(o.config); err != nil {
		return err
	}
	if err := r.readEvacuations(ctx); err != nil {
		return err
	}
	all, err := r.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	r.nodes = selectNodes(pointersTo(all.Items), r.selector, evacuation.InForce(r.others, time.Now()))
	switch {
	case len(r.nodes.selected) == 0 && len(r.same) == 0:
		return fmt.Errorf("no node has labels that match %q; a selector is KEY=VALUE, from: kubectl get nodes --show-labels", r.selector)
	case o.undo:
		return r.end(ctx)
	case len(r.nodes.selected) == len(all.Items):
		return fmt.Errorf("refusing %q, which selects every node: stand-ins would have nowhere to run", r.selector)
	case !r.nodes.leavesWorkers():
		return fmt.Errorf("refusing %q, which selects every node that takes pods: the others are being evacuated, cordoned, down or for the control plane", r.selector)
	}
	return r.evacuate(ctx)
}

func (r *request) readEvacuations(ctx context.Context) error {
	r.wanted, r.taintOnly = newEvacuation(r.selector)
	list, err := r.evacuations.List(ctx, metav1.ListOptions{})
	switch {
	case apierrors.IsNotFound(err):
		r.taintOnly = errors.New("this cluster has no Evacuation CRD")
	case apierrors.IsForbidden(err):
		r.taintOnly = errors.New("you may not list Evacuations")
	case err != nil:
		return fmt.Errorf("listing Evacuations: %w", err)
	default:
		for _, e := range pointersTo(list.Items) {
			if r.wanted != nil && selectsAs(e, r.wanted) {
				r.same = append(r.same, e)
			} else {
				r.others = append(r.others, e)
			}
		}
	}
	return nil
}

func (r *request) printer() *output.Printer {
	return &output.Printer{Format: r.format, Out: r.command.OutOrStdout(), Redraw: r.waits()}
}

func (o *options) waits() bool { return o.wait && !o.dryRun && !o.undo }

// end deletes the selector's Evacuations, and removes the taint from the nodes that no other covers.
func (r *request) end(ctx context.Context) error {
	result := &report{Nodes: []string{}, Undo: true, DryRun: r.dryRun}
	others := evacuation.InForce(r.others, time.Now())
	for _, node := range r.nodes.all {
		switch {
		case !r.selector.Matches(labels.Set(node.Labels)):
		case others.Covers(node):
			result.StillEvacuated = append(result.StillEvacuated, node.Name)
		case slices.ContainsFunc(node.Spec.Taints, evacuation.IsTaint):
			result.Nodes = append(result.Nodes, node.Name)
		}
	}
	if r.taintOnly != nil {
		fmt.Fprintf(r.command.ErrOrStderr(), "Warning: only the taint is removed, which an Evacuation would put back: %v\n", r.taintOnly)
	}
	for _, e := range r.same {
		if result.Evacuations = append(result.Evacuations, e.Name); r.dryRun {
			continue
		}
		if err := r.evacuations.Delete(ctx, e.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting the Evacuation %s: %w", e.Name, err)
		}
	}
	if !r.dryRun {
		untainted := func(node *corev1.Node) []corev1.Taint {
			return slices.DeleteFunc(slices.Clone(node.Spec.Taints), evacuation.IsTaint)
		}
		if err := r.changeTaints(ctx, result.Nodes, untainted); err != nil {
			return err
		}
	}
	return r.printer().Print(result)
}

// evacuate does all its reading before it writes, so that a missing permission changes nothing.
func (r *request) evacuate(ctx context.Context) error {
	result := &report{Nodes: append([]string{}, r.nodes.selected...), DryRun: r.dryRun}
	evacuated := evacuation.InForce(r.others, time.Now())
	if r.wanted != nil {
		evacuated = evacuated.With(r.selector)
	}
	source, err := r.survey(ctx, result, r.nodes, evacuated, r.command.ErrOrStderr())
	if err != nil {
		return err
	}
	if err := r.mark(ctx, result); err != nil {
		return err
	}
	printer := r.printer()
	if r.waits() && !result.complete() {
		err = r.awaitCover(ctx, source, result, printer)
	}
	if failed := result.failures(); failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d Spreads and Balancers cannot cover their pods", failed, failed+len(result.Balancers)))
	}
	return errors.Join(err, printer.Print(result))
}

// mark creates the Evacuation. It also taints the nodes itself, so that a drain may follow at once.
func (r *request) mark(ctx context.Context, result *report) error {
	if r.taintOnly == nil && !r.dryRun {
		var duration *time.Duration
		if r.command.Flags().Changed("for") {
			duration = &r.duration
		}
		switch stored, err := r.begin(ctx, r.wanted, duration); {
		case apierrors.IsForbidden(err) && len(r.same) == 0:
			r.taintOnly = err
		case err != nil:
			return fmt.Errorf("writing the Evacuation %s: %w", r.wanted.Name, err)
		default:
			result.Expires = evacuation.Expiry(stored)
		}
	}
	var value string
	switch {
	case r.taintOnly == nil:
		result.Evacuations, value = []string{r.wanted.Name}, v1alpha1.EvacuationTaintValue
	case r.duration > 0:
		return fmt.Errorf("--for needs an Evacuation, but %w", r.taintOnly)
	default:
		fmt.Fprintf(r.command.ErrOrStderr(), "Warning: only the taint is used, which does not cover nodes that join later: %v\n", r.taintOnly)
	}
	if r.dryRun {
		return nil
	}
	return r.changeTaints(ctx, r.nodes.selected, func(node *corev1.Node) []corev1.Taint { return evacuation.WithTaint(node.Spec.Taints, value) })
}

func (r *request) awaitCover(ctx context.Context, source *live.Source, result *report, printer *output.Printer) error {
	ctx, cancel := live.WithTimeout(ctx, r.timeout)
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if r.taintOnly == nil {
		go func() { stop(r.awaitEnd(ctx, r.wanted.Name)) }()
	}
	err := source.Watch(ctx, func(snapshot live.Snapshot) (bool, error) {
		if err := r.update(ctx, result, snapshot, r.nodes.leaving); err != nil || r.format != "" {
			return result.complete(), err
		}
		return result.complete(), printer.Print(result)
	})
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("not all stand-ins are Ready after %v; the nodes stay evacuated until --undo", r.timeout)
	}
	return context.Cause(ctx)
}
