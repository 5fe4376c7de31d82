package harness

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
)

// The names that deploy/install.yaml uses.
const (
	ManagerNamespace      = "balancer-system"
	ManagerServiceAccount = "balancer-manager"
	// ManagerUser is the manager's name in the audit log.
	ManagerUser = "system:serviceaccount:" + ManagerNamespace + ":" + ManagerServiceAccount
)

// Install applies deploy/install.yaml, as a user would. The manager's Deployment in it runs no
// code, since nodes are simulated: [Cluster.StartManager] stands in for its pods.
func (c *Cluster) Install(ctx context.Context) error {
	return c.ApplyFiles(ctx, "", "deploy/install.yaml")
}

// ManagerOptions say how to run the manager. The zero value runs one replica as it is installed,
// without its secure port, and with its webhook on loopback.
type ManagerOptions struct {
	// Folder is the main package to build. The default is cmd/balancer-manager. Any other gets no
	// [WebhookFlag], which it may not know.
	Folder string
	// Released builds it from the last release, to go with [Cluster.InstallReleased].
	Released bool
	// Kubeconfig is its identity. The default is the ServiceAccount from [Cluster.Install].
	Kubeconfig string
	// Args are added to its flags, and win over them.
	Args []string
	// Env is added to its environment.
	Env []string
}

// WebhookFlag returns the flag that serves the Spread's webhook on a free loopback port.
func WebhookFlag() (string, error) {
	port, err := FreePort()
	return "--spread-webhook-url=https://" + Address(port), err
}

// PatientLease returns the flags of an election that a starved machine does not lose, as it would
// the default one. A successor still takes over within [Patience] from a leader that was killed.
func PatientLease() []string {
	return []string{"--leader-elect-lease-duration=100s", "--leader-elect-renew-deadline=90s"}
}

// StartManager builds and starts the manager. It does not wait for it to lead.
func (c *Cluster) StartManager(ctx context.Context, options ManagerOptions) (*Process, error) {
	build := Build
	if options.Released {
		build = BuildReleased
	}
	path, err := build(ctx, cmp.Or(options.Folder, "cmd/balancer-manager"))
	if err != nil {
		return nil, fmt.Errorf("building the manager: %w", err)
	}
	if options.Kubeconfig == "" {
		if options.Kubeconfig, err = c.ServiceAccountKubeconfig(ctx, ManagerNamespace, ManagerServiceAccount); err != nil {
			return nil, err
		}
	}
	args := []string{"--kubeconfig=" + options.Kubeconfig, "--bind-address=" + Loopback, "--secure-port=0"}
	if options.Folder == "" && !options.Released {
		webhook, err := WebhookFlag()
		if err != nil {
			return nil, err
		}
		args = append(args, webhook)
	}
	// Where the tests run in a pod, the manager must not take that for its own.
	env := append([]string{"GORACE=halt_on_error=1", "POD_IP="}, options.Env...)
	return c.Run(ctx, Command{Name: filepath.Base(path), Path: path, Args: append(args, options.Args...), Env: env})
}
