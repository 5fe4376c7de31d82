package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
)

// Options say what a cluster has besides etcd and the API server. The zero value is the cheapest.
type Options struct {
	// Controllers are those that kube-controller-manager runs. With none, it is not started.
	Controllers []string
	// Scheduler starts kube-scheduler.
	Scheduler bool
	// Zones are the simulated nodes to begin with.
	Zones []ZoneOptions
	// DefaultNodeTimings has kubelets renew their Leases every 10 seconds, and marks a node down after
	// 50 without one, as Kubernetes does. Without it, both are quicker.
	DefaultNodeTimings bool
	// Audit records the requests of everyone but administrators, for [Cluster.AuditLog].
	Audit bool
	// APIServerArgs and ControllerManagerArgs are added to the programs' flags, and win over them.
	APIServerArgs, ControllerManagerArgs []string
}

// Cluster is a running control plane. Its clients are an administrator's, with no rate limit.
type Cluster struct {
	// Dir holds the cluster's data, credentials and logs. Stop removes it.
	Dir string
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	Config     *rest.Config

	Client    kubernetes.Interface
	Dynamic   dynamic.Interface
	Balancers versioned.Interface

	// Etcd and APIServer keep their ports and data when they are restarted.
	Etcd, APIServer *Process
	// EtcdURL is where etcd serves clients, without TLS.
	EtcdURL string

	defaultNodeTimings bool

	mutex     sync.Mutex
	processes []*Process
	zones     map[string]*Zone
}

// Start runs a cluster and waits until it serves. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "balancer-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, zones: map[string]*Zone{}, defaultNodeTimings: options.DefaultNodeTimings}
	if err := c.start(ctx, options); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) error {
	var err error
	if c.EtcdURL, err = c.startEtcd(ctx); err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, options); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if len(options.Controllers) > 0 {
		group.Go(func() error { return c.startControllerManager(ctx, options) })
	}
	if options.Scheduler {
		group.Go(func() error { return c.startScheduler(ctx) })
	}
	for _, zone := range options.Zones {
		group.Go(func() error {
			_, err := c.AddZone(ctx, zone)
			return err
		})
	}
	return group.Wait()
}

// Stop kills all that runs in the cluster, and removes its files.
func (c *Cluster) Stop() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, process := range slices.Backward(c.processes) {
		process.Kill()
	}
	if err := os.RemoveAll(c.Dir); err != nil {
		fmt.Fprintln(os.Stderr, "Removing the cluster's files:", err)
	}
}

// Run starts a command that ends with the cluster at the latest, and waits until it is ready.
func (c *Cluster) Run(ctx context.Context, command Command) (*Process, error) {
	log, err := c.writeTemp(command.Name+"-*.log", nil)
	if err != nil {
		return nil, err
	}
	process, err := StartProcess(ctx, command, log)
	if err != nil {
		return nil, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.processes = append(c.processes, process)
	return process, nil
}

func (c *Cluster) runProgram(ctx context.Context, program Program, ready func(context.Context) error, args ...string) (*Process, error) {
	path, err := program.Path(ctx)
	if err != nil {
		return nil, err
	}
	// HOME keeps the user's own configuration out. GOGC trades memory for the CPU that tests lack,
	// up to a limit that only the largest benchmark reaches.
	env := []string{"HOME=" + c.Dir, "GOGC=300", "GOMEMLIMIT=14GiB"}
	return c.Run(ctx, Command{Name: string(program), Path: path, Args: args, Env: env, Ready: ready})
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

// writeTemp writes a new file in the cluster's folder, named as by [os.CreateTemp].
func (c *Cluster) writeTemp(pattern string, content []byte) (string, error) {
	file, err := os.CreateTemp(c.Dir, pattern)
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = file.Write(content)
	return file.Name(), err
}
