// Demo runs balancer-manager on a real control plane with simulated nodes, and takes one service
// through a scale-up, a full zone and a dead zone.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/balancermanager/balancer-manager/test/harness"
)

func main() {
	stay := flag.Bool("stay", false, "stop the story once the service is spread, and stay up until interrupted")
	flag.Parse()
	if err := run(*stay); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(stay bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	fmt.Println("Starting etcd, kube-apiserver, kube-controller-manager, kube-scheduler and three zones on loopback.")
	cluster, err := harness.Start(ctx, harness.Options{Controllers: harness.DefaultControllers(), Scheduler: true, Zones: zones(), DefaultNodeTimings: true})
	if err != nil {
		return err
	}
	defer cluster.Stop()

	fmt.Println("Applying deploy/install.yaml, and building and starting balancer-manager.")
	if err := cluster.Install(ctx); err != nil {
		return err
	}
	// The process below stands in for these pods, which would only take up room.
	if _, err := cluster.Kubectl(ctx, "scale", "deployment", "--all", "--replicas=0", "--namespace="+harness.ManagerNamespace); err != nil {
		return err
	}
	manager, err := cluster.StartManager(ctx, harness.ManagerOptions{Args: harness.PatientLease()})
	if err != nil {
		return err
	}

	scenes := opening(cluster)
	if !stay {
		scenes = append(scenes, faults(cluster)...)
	}
	screen := newScreen(os.Stdout)
	for _, scene := range scenes {
		if err := scene.play(ctx, cluster, manager, screen); ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			return err
		}
	}
	if stay {
		return stayUp(ctx, cluster, manager)
	}
	fmt.Println("\nDone. For a cluster to try things on, run: make demo-up")
	return nil
}

func stayUp(ctx context.Context, cluster *harness.Cluster, manager *harness.Process) error {
	kubectl, err := harness.Kubectl.Path(ctx)
	if err != nil {
		return err
	}
	fmt.Printf(`
The cluster is up until you press Ctrl-C. In another terminal:

  export KUBECONFIG=%q
  alias kubectl=%q
  kubectl get spreads,deployments
  kubectl scale deployment web --replicas=9
  kubectl taint nodes -l topology.kubernetes.io/zone=zone-a balancer.x-k8s.io/evacuate:NoSchedule

zone-c has room for only %d pods. The manager's log is %s
`, cluster.Kubeconfig, kubectl, smallZonePods, manager.LogPath())
	<-ctx.Done()
	return nil
}
