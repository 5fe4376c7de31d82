// Package plan implements "kubectl balancer plan".
package plan

import (
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/output"
	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/plan/changes"
)

type options struct {
	paths   []string
	totals  []int32
	failing []string
	values  topologyValues
	live    bool
	format  output.Format
}

// NewCommand returns the plan command. Without --live it takes only the default namespace from
// config, as the tiered policy breaks ties by namespace and name.
func NewCommand(config genericclioptions.RESTClientGetter) *cobra.Command {
	o := &options{values: topologyValues{}}
	command := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show how the Balancers and Spreads in a file would split their replicas",
		Long: fmt.Sprintf(`Show how the Balancers and Spreads in a file would split their replicas. It needs no cluster,
and runs the controller's own validation and placement. With --live it reads the cluster, and shows what
applying the file would change, for SpreadPolicies too. It never writes.

Limits: %d MiB of input, %d MiB and %d entries in one YAML document, %d totals in a range,
%d for the totals times the targets, and %d replicas in all Spreads together.`, maxInputBytes>>20, maxDocumentBytes>>20, maxDocumentEntries, maxRangeLength, maxCells, maxSeats),
		Example: `  # The split at each total from 0 to 20
  kubectl balancer plan -f web.yaml --replicas 0..20

  # What a policy would move, and what would hold that up
  kubectl balancer plan -f policy.yaml --live

  # The split of a chart's 12 replicas while spot is gone
  helm template ./chart | kubectl balancer plan -f - --replicas 12 --fail spot`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: put -f before each file", args[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			namespace, _, err := config.ToRawKubeConfigLoader().Namespace()
			if err != nil {
				return err
			}
			if o.live {
				return o.compare(command, config, namespace)
			}
			debug.SetMemoryLimit(softMemoryLimit)
			plans, err := o.plan(command.InOrStdin(), namespace)
			if err != nil {
				return err
			}
			return plans.write(command.OutOrStdout(), o.format)
		},
	}
	flags := command.Flags()
	flags.StringSliceVarP(&o.paths, "filename", "f", nil, "A file or folder of YAML or JSON, or - for standard input.")
	flags.Func("replicas", "The total, or a `range` such as 0..20. The default is each object's own.", func(text string) (err error) {
		o.totals, err = parseTotals(text)
		return err
	})
	flags.StringSliceVar(&o.failing, "fail", nil, "A target none of whose pods work. For a Spread: a pool, a topology value, or POOL/VALUE.")
	flags.Func("values", "The topology values, as `[POOL=]VALUE,...`, of a Spread's pools that take them from the nodes.", o.values.add)
	flags.BoolVar(&o.live, "live", false, "Compare with the cluster: the pods now and after, those to move, and what would hold them up.")
	for _, offline := range []string{"replicas", "fail", "values"} {
		command.MarkFlagsMutuallyExclusive("live", offline)
	}
	o.format.AddFlag(command)
	_ = command.MarkFlagFilename("filename", "yaml", "yml", "json") // It fails only for an unknown flag.
	return command
}

func (o *options) compare(command *cobra.Command, config genericclioptions.RESTClientGetter, namespace string) error {
	m, err := o.readManifests(command.InOrStdin(), namespace)
	if err != nil {
		return err
	}
	if m.hasEvacuation() {
		fmt.Fprintln(command.ErrOrStderr(), "Warning: this plan leaves out the Evacuation in the input; "+evacuationHint)
	}
	files := m.files()
	cluster, err := changes.Read(command.Context(), config, files, command.ErrOrStderr())
	if err != nil {
		return err
	}
	result, err := changes.Compare(cluster, files)
	if err != nil {
		return err
	}
	return (&output.Printer{Format: o.format, Out: command.OutOrStdout()}).Print(result)
}

func (o *options) plan(stdin io.Reader, namespace string) (*result, error) {
	m, err := o.readManifests(stdin, namespace)
	if err != nil {
		return nil, err
	}
	if err := o.values.checkAllUsed(); err != nil {
		return nil, err
	}
	return planAll(m, o.totals, o.failing)
}
