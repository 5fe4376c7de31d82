package main

import (
	"context"
	"fmt"
	"log"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

const (
	plainName                   = "plain"
	scaledNamespace, scaledName = "default", "web"
	// The small zone should get one pod in four.
	smallZone, largeZone = "zone-a", "zone-b"
)

// spreader sets up one way to divide the Deployment's pods. It returns the process that does it, if any.
type spreader struct {
	name  string
	start func(context.Context, *cluster) (*harness.Process, error)
}

// performScaleUp times one Deployment's way up from 0, with the real controllers and scheduler.
func performScaleUp(ctx context.Context, o *options, s scenario) (*report, error) {
	spreaders := []spreader{
		{oursName, func(ctx context.Context, c *cluster) (*harness.Process, error) { return startSpread(ctx, c, o.manager) }},
		{plainName, func(context.Context, *cluster) (*harness.Process, error) { return nil, nil }},
	}
	if o.kruise != "" {
		spreaders = append(spreaders, spreader{kruiseName, func(ctx context.Context, c *cluster) (*harness.Process, error) { return startKruise(ctx, c, o.kruise) }})
	}
	result := newReport()
	for run := 1; run <= o.runs; run++ {
		for _, contender := range spreaders {
			log.Printf("%s: run %d of %d: %s", s.name, run, o.runs, contender.name)
			if err := scaleUp(ctx, o, contender, s.shape(o.balancers).pods(), result.recorder(contender.name)); err != nil {
				return nil, fmt.Errorf("%s: %w", contender.name, err)
			}
		}
	}
	return result, nil
}

// scaleUp is one turn. It has a new cluster, so that none pays for another's webhooks or pods.
func scaleUp(ctx context.Context, o *options, contender spreader, replicas int, record func(measure, float64)) error {
	base, err := harness.Start(ctx, harness.Options{
		Controllers: []string{"deployment-controller", "replicaset-controller", "clusterrole-aggregation-controller"}, Scheduler: true,
		Zones:         []harness.ZoneOptions{{Name: smallZone, Nodes: 5}, {Name: largeZone, Nodes: 5}},
		APIServerArgs: o.apiServerArgs(),
	})
	if err != nil {
		return err
	}
	c := &cluster{Cluster: base}
	defer c.stop()
	if c.admin, err = protobufClient(c.Config); err != nil {
		return err
	}
	if err := c.classifyRequests(ctx); err != nil {
		return err
	}
	podLabels := labels.Set{appLabel: scaledName}
	_, err = c.admin.AppsV1().Deployments(scaledNamespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: scaledName},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Selector: metav1.SetAsLabelSelector(podLabels),
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: podLabels}, Spec: podSpec()},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	process, err := contender.start(ctx, c)
	if err != nil {
		return err
	}

	before, err := c.settle(ctx)
	if err != nil {
		return err
	}
	if err := c.collectGarbage(ctx); err != nil {
		return err
	}
	var idle usage
	if process != nil {
		if idle, err = usageOf(process.PID()); err != nil {
			return err
		}
	}
	took, err := c.timeScaleUp(ctx, replicas)
	if err != nil {
		return err
	}
	record(seconds(fmt.Sprintf("0 to %d Ready pods", replicas)), took)
	if process == nil {
		return nil
	}

	after, err := c.settle(ctx)
	if err != nil {
		return err
	}
	busy, err := usageOf(process.PID())
	if err != nil {
		return err
	}
	inSmallZone, err := c.countPodsIn(ctx, c.Zone(smallZone))
	if err != nil {
		return err
	}
	record(count("Pods in the zone that should have a quarter"), float64(inSmallZone))
	record(count("API writes, leases aside"), after.since(before, writeClasses...))
	record(fraction("API writes for each pod"), after.since(before, writeClasses...)/float64(replicas))
	record(seconds("CPU of the manager meanwhile"), busy.cpuSeconds-idle.cpuSeconds)
	record(peakMemory, busy.peakBytes)
	return nil
}

func startSpread(ctx context.Context, c *cluster, manager string) (*harness.Process, error) {
	if err := c.Install(ctx); err != nil {
		return nil, err
	}
	kubeconfig, err := c.ServiceAccountKubeconfig(ctx, harness.ManagerNamespace, harness.ManagerServiceAccount)
	if err != nil {
		return nil, err
	}
	ours, err := ourProgram(manager)
	if err != nil {
		return nil, err
	}
	process, err := c.Run(ctx, harness.Command{Name: ours.name, Path: ours.path, Args: append(ours.args, "--kubeconfig="+kubeconfig)})
	if err != nil {
		return nil, err
	}
	spread := fixture.BuildSpread(scaledName, fixture.ZonalPool("a", smallZone), fixture.ZonalPool("b", largeZone)).Weights(1, 3)
	if _, err := c.Balancers.BalancerV1alpha1().Spreads(scaledNamespace).Create(ctx, spread.Spread, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	_, err = c.Kubectl(ctx, "wait", "--namespace="+scaledNamespace, "spread/"+scaledName, "--for=condition=Steering", "--timeout="+stallLimit.String())
	return process, err
}

// timeScaleUp returns the seconds from the request until the Deployment reports that many Ready pods.
func (c *cluster) timeScaleUp(ctx context.Context, replicas int) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*stallLimit)
	defer cancel()
	start := time.Now()
	if err := putScale(ctx, c.admin.CoreV1().RESTClient(), deployments, scaledNamespace, scaledName, replicas); err != nil {
		return 0, err
	}
	source := cache.NewListWatchFromClient(c.admin.AppsV1().RESTClient(), deployments.Resource, scaledNamespace, fields.Everything())
	var ready int
	_, err := watchtools.UntilWithSync(ctx, source, &appsv1.Deployment{}, nil, func(event watch.Event) (bool, error) {
		if deployment, ok := event.Object.(*appsv1.Deployment); ok {
			ready = int(deployment.Status.ReadyReplicas)
		}
		return ready == replicas, nil
	})
	if err != nil {
		return 0, fmt.Errorf("%d of %d pods are Ready: %w", ready, replicas, err)
	}
	return time.Since(start).Seconds(), nil
}

func (c *cluster) countPodsIn(ctx context.Context, zone *harness.Zone) (total int, err error) {
	for _, node := range zone.NodeNames {
		list, err := c.admin.CoreV1().Pods(scaledNamespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
		if err != nil {
			return 0, err
		}
		total += len(list.Items)
	}
	return total, nil
}
