package main

import (
	"context"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/balancermanager/balancer-manager/test/harness"
)

const (
	namespace = "default"
	// service names the Deployment and the Spread in the examples.
	service       = "web"
	spreadExample = "examples/zones.yaml"
	smallZonePods = 4

	// impatience shortens timeouts whose defaults are minutes.
	impatience = `{"spec": {"policy": {"fallback": {"startupTimeoutSeconds": 60, "unschedulableTimeoutSeconds": 3, "stabilizationSeconds": 3}}}}`
)

func zones() []harness.ZoneOptions {
	return []harness.ZoneOptions{{Name: "zone-a", Nodes: 2}, {Name: "zone-b", Nodes: 2}, {Name: "zone-c", Nodes: 2, PodsPerNode: smallZonePods / 2}}
}

// scene is one step of the story: it acts, and shows the cluster until that has settled.
type scene struct {
	caption string
	// listing is a file to show under the caption.
	listing string
	act     func(context.Context) error
	// settled says when the scene is over.
	settled func(snapshot) bool
}

func opening(cluster *harness.Cluster) []scene {
	return []scene{{
		caption: "An ordinary Deployment of 6 replicas, and one Spread beside it:",
		listing: spreadExample,
		act: func(ctx context.Context) error {
			if err := cluster.ApplyFiles(ctx, namespace, "examples/web.yaml"); err != nil {
				return err
			}
			if err := kubectl(cluster, "rollout", "status", "deployment", service)(ctx); err != nil {
				return err
			}
			if err := cluster.ApplyFiles(ctx, namespace, spreadExample); err != nil {
				return err
			}
			return kubectl(cluster, "patch", "spread", service, "--type=merge", "--patch="+impatience)(ctx)
		},
		settled: func(s snapshot) bool { return s.runs(2, 2, 2) },
	}}
}

func faults(cluster *harness.Cluster) []scene {
	return []scene{{
		caption: "kubectl scale deployment web --replicas=12",
		act:     kubectl(cluster, "scale", "deployment", service, "--replicas=12"),
		settled: func(s snapshot) bool { return s.runs(4, 4, 4) },
	}, {
		caption: "Up to 18, but zone-c is full. The others stand in, and one probe pod keeps asking for room.",
		act:     kubectl(cluster, "scale", "deployment", service, "--replicas=18"),
		settled: func(s snapshot) bool { return s.runs(7, 7, 4) },
	}, {
		caption: "zone-c gets another node. The probe pod becomes Ready, and the replicas return.",
		act: func(ctx context.Context) error {
			_, err := cluster.AddZone(ctx, harness.ZoneOptions{Name: "zone-c-new", Labels: map[string]string{corev1.LabelTopologyZone: "zone-c"}})
			return err
		},
		settled: func(s snapshot) bool { return s.runs(6, 6, 6) },
	}, {
		caption: "zone-a dies. Its nodes stop renewing their Leases together, so stand-ins start long before Kubernetes notices.",
		act: func(context.Context) error {
			cluster.Zone("zone-a").Kwok.Kill()
			return nil
		},
		settled: func(s snapshot) bool { return len(s.zones) == 3 && s.zones[1].ready == 9 && s.zones[2].ready == 9 },
	}, {
		caption: "After 50 seconds Kubernetes marks the nodes down, and the stand-ins take the place of their pods.",
		act:     func(context.Context) error { return nil },
		settled: func(s snapshot) bool { return s.runs(0, 9, 9) },
	}, {
		caption: "zone-a comes back. Each stand-in goes only once its pod there has stayed Ready.",
		act:     cluster.Zone("zone-a").Kwok.Start,
		settled: func(s snapshot) bool { return s.runs(6, 6, 6) },
	}}
}

func kubectl(cluster *harness.Cluster, args ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := cluster.Kubectl(ctx, args...)
		return err
	}
}

func (s scene) play(ctx context.Context, cluster *harness.Cluster, manager *harness.Process, screen *screen) error {
	var listing []byte
	if s.listing != "" {
		path, err := harness.RepoPath(s.listing)
		if err != nil {
			return err
		}
		if listing, err = os.ReadFile(path); err != nil {
			return err
		}
	}
	screen.begin(s.caption, string(listing))
	if err := s.act(ctx); err != nil {
		return err
	}

	var now snapshot
	err := manager.Await(ctx, func(ctx context.Context) (err error) {
		if now, err = takeSnapshot(ctx, cluster); err != nil {
			return err
		}
		screen.update(now)
		if !s.settled(now) {
			return fmt.Errorf("the service has not settled: %s", now.condition.Message)
		}
		return nil
	})
	screen.end(now)
	if err == nil && screen.live {
		time.Sleep(2 * time.Second) // Time to read.
	}
	return err
}
