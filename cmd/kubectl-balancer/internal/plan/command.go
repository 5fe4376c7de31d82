// Package plan implements "kubectl balancer plan", which needs no cluster.
package plan

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/balancermanager/balancer-manager/cmd/kubectl-balancer/internal/output"
)

type options struct {
	paths   []string
	totals  []int32
	failing []string
	values  topologyValues
	format  output.Format
}

// NewCommand returns the plan command. It takes only the default namespace from config, as the
// tiered policy breaks ties by namespace and name.
func NewCommand(config genericclioptions.RESTClientGetter) *cobra.Command {
	o := &options{values: topologyValues{}}
	command := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show how the Balancers and Spreads in a file would split their replicas",
		Long: fmt.Sprintf(`Show how the Balancers and Spreads in a file would split their replicas. It needs no cluster,
and runs the controller's own validation and placement.

Limits: %d MiB of input, %d MiB and %d entries in one YAML document, %d totals in a range,
%d for the totals times the targets, and %d replicas in all Spreads together.`, maxInputBytes>>20, maxDocumentBytes>>20, maxDocumentEntries, maxRangeLength, maxCells, maxSeats),
		Example: `  # The split at each total from 0 to 20
  kubectl balancer plan -f web.yaml --replicas 0..20

  # The split of a chart's 12 replicas while spot is gone
  helm template ./chart | kubectl balancer plan -f - --replicas 12 --fail spot`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			namespace, _, err := config.ToRawKubeConfigLoader().Namespace()
			if err != nil {
				return err
			}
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
	o.format.AddFlag(command)
	_ = command.MarkFlagFilename("filename", "yaml", "yml", "json") // It fails only for an unknown flag.
	return command
}

func (o *options) plan(stdin io.Reader, namespace string) (*result, error) {
	if len(o.paths) == 0 {
		return nil, errors.New("name the input with -f FILE, or -f - for standard input")
	}
	m, err := readManifests(o.paths, stdin, namespace, o.values)
	if err != nil {
		return nil, err
	}
	if err := o.values.checkAllUsed(); err != nil {
		return nil, err
	}
	return planAll(m, o.totals, o.failing)
}
