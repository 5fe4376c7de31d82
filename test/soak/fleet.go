package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/balancermanager/balancer-manager/pkg/apis/balancer/v1alpha1"
	"github.com/balancermanager/balancer-manager/test/fixture"
	"github.com/balancermanager/balancer-manager/test/harness"
)

const (
	// serviceName names the Balancer or Spread of each namespace.
	serviceName     = "web"
	zonesPerService = 3
)

// fleet is the services, each in its own namespace.
type fleet struct {
	*options
	cluster *harness.Cluster
	// edits counts those that the API server took, and editsDropped the others.
	edits, editsDropped int
}

var targetNames = [zonesPerService]string{"a", "b", "c"}

func namespaceOf(service int) string { return fmt.Sprintf("service-%03d", service) }
func isSpread(service int) bool      { return service%2 == 1 }
func isUnderPolicy(service int) bool { return service%4 == 1 }

// hasStatefulSet says that the first target is one.
func hasStatefulSet(service int) bool { return service%8 == 2 }

func newFleet(ctx context.Context, cluster *harness.Cluster, o *options, random *rand.Rand) (*fleet, error) {
	f := &fleet{options: o, cluster: cluster}
	for service := range o.services {
		if err := create(ctx, cluster, namespaceOf(service), f.objects(service, random)...); err != nil {
			return nil, err
		}
	}
	return f, f.createPolicies(ctx, random)
}

func (f *fleet) objects(service int, random *rand.Rand) (objects []any) {
	if isSpread(service) {
		workload := deployment(serviceName, random).Replicas(drawReplicas(random)).Deployment
		if isUnderPolicy(service) {
			workload.Labels = drawPolicyLabel(random)
			return []any{workload}
		}
		spread, template := fixture.Spread(serviceName), f.drawTemplate(random)
		spread.Spec = template.SpecFor(spread.Spec.WorkloadRef)
		return []any{workload, spread}
	}

	zones := f.drawZones(random)
	balancer := fixture.Balancer(serviceName, targetNames[:]...).Replicas(drawReplicas(random))
	if service%10 != 4 {
		balancer.Fallback(*fallback())
	}
	drawPolicy(balancer, random)
	balancer.Spec.Strategy = drawStrategy(random)
	for i, name := range targetNames {
		if workload := deployment(name, random).InZone(string(zones[i])); i == 0 && hasStatefulSet(service) {
			balancer.Kind(name, "apps/v1", "StatefulSet")
			objects = append(objects, workload.AsStatefulSet())
		} else {
			objects = append(objects, workload.Deployment)
		}
	}
	return append(objects, balancer.Balancer)
}

// fallback has a startup timeout that passes while the managers are cut off.
func fallback() *v1alpha1.Fallback {
	return &v1alpha1.Fallback{
		StartupTimeoutSeconds: 45, UnschedulableTimeoutSeconds: new(int32(3)),
		UnreadyTimeoutSeconds: new(int32(3)), StabilizationSeconds: new(int32(2)),
	}
}

// deployment rolls out without losing a Ready pod, so that any dip is the manager's.
func deployment(name string, random *rand.Rand) fixture.DeploymentBuilder {
	d := fixture.Deployment(name).Image([]string{harness.ImageHealthy, harness.ImageSlow}[random.IntN(2)])
	d.Spec.RevisionHistoryLimit = new(int32(1))
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}
	return d
}

func (f *fleet) drawZones(random *rand.Rand) (zones []v1alpha1.LabelValue) {
	for _, index := range random.Perm(f.zones)[:zonesPerService] {
		zones = append(zones, v1alpha1.LabelValue(zoneName(index)))
	}
	return zones
}

func (f *fleet) drawTemplate(random *rand.Rand) v1alpha1.SpreadTemplate {
	return v1alpha1.SpreadTemplate{
		Pools:  []v1alpha1.Pool{fixture.ZonalPool("zone", f.drawZones(random)...)},
		Policy: &v1alpha1.PoolPolicy{Fallback: fallback()},
	}
}

// editLayout changes the zones or the strategy of a Spread, or of a policy's template.
func (f *fleet) editLayout(pools []v1alpha1.Pool, strategy **v1alpha1.Strategy, random *rand.Rand) {
	if random.IntN(4) == 0 {
		*strategy = drawStrategy(random)
	} else {
		pools[0].Values = f.drawZones(random)[:2+random.IntN(2)]
	}
}

func drawReplicas(random *rand.Rand) int32 { return 2 + random.Int32N(6) }

// drawPolicy leaves one target without a maximum, so that all replicas have a place.
func drawPolicy(b fixture.BalancerBuilder, random *rand.Rand) {
	order := random.Perm(zonesPerService)
	x, y, z := targetNames[order[0]], targetNames[order[1]], targetNames[order[2]]
	weight := func() v1alpha1.Weight { return v1alpha1.Weight(1 + random.IntN(4)) }
	for _, name := range targetNames {
		b.Target(name).MinReplicas, b.Target(name).MaxReplicas = nil, nil
	}
	switch random.IntN(5) {
	case 0:
		b.Priority(x, y, z)
	case 1:
		b.Priority(x, y, z).Max(x, 1+random.Int32N(4)).Min(z, 1)
	case 2:
		b.Proportional(fixture.Weights{x: weight(), y: weight(), z: weight()})
	case 3:
		b.Proportional(fixture.Weights{x: weight(), y: weight(), z: 1}).Max(x, 1+random.Int32N(4)).Min(y, 1)
	default:
		b.Tiered(
			v1alpha1.Tier{TargetProportions: fixture.Weights{x: weight(), y: weight()}, MaxReplicas: new(2 + random.Int32N(4))},
			v1alpha1.Tier{TargetProportions: fixture.Weights{z: 1}})
	}
}

func drawStrategy(random *rand.Rand) *v1alpha1.Strategy {
	strategies := [][2]string{{"100%", "0"}, {"100%", "0"}, {"1", "0"}, {"50%", "25%"}, {"0", "1"}}
	strategy := strategies[random.IntN(len(strategies))]
	return &v1alpha1.Strategy{MaxSurge: new(intstr.Parse(strategy[0])), MaxUnavailable: new(intstr.Parse(strategy[1]))}
}

// editUntil edits a quarter of the services, so that edits overlap there, and the others show what
// a fault does by itself. An edit that the API server is not there for is dropped.
func (f *fleet) editUntil(ctx context.Context, done <-chan struct{}, random *rand.Rand) {
	chosen := random.Perm(f.services)[:(f.services+3)/4]
	ticker := time.NewTicker(f.editInterval)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		if f.edit(ctx, chosen[random.IntN(len(chosen))], random.Uint64()) == nil {
			f.edits++
		} else {
			f.editsDropped++
		}
	}
}

// edit starts a rollout a fifth of the time. Otherwise it changes a service's load, layout or strategy.
func (f *fleet) edit(ctx context.Context, service int, seed uint64) error {
	random, namespace := rand.New(rand.NewPCG(seed, 0)), namespaceOf(service)
	client, kind := f.cluster.Balancers.BalancerV1alpha1(), random.IntN(10)
	switch {
	case kind >= 8:
		name := targetNames[1]
		if isSpread(service) {
			name = serviceName
		}
		return harness.Update(ctx, f.cluster.Client.AppsV1().Deployments(namespace), name, func(d *appsv1.Deployment) {
			d.Spec.Template.Annotations = map[string]string{"release": strconv.FormatUint(seed, 36)}
		})
	case isSpread(service) && kind >= 4:
		return harness.Update(ctx, f.cluster.Client.AppsV1().Deployments(namespace), serviceName, func(d *appsv1.Deployment) {
			d.Spec.Replicas = new(drawReplicas(random))
		})
	case isUnderPolicy(service):
		return f.editUnderPolicy(ctx, namespace, random)
	case isSpread(service):
		return harness.Update(ctx, client.Spreads(namespace), serviceName, func(spread *v1alpha1.Spread) {
			f.editLayout(spread.Spec.Pools, &spread.Spec.Strategy, random)
		})
	}
	return harness.Update(ctx, client.Balancers(namespace), serviceName, func(balancer *v1alpha1.Balancer) {
		switch {
		case kind == 0:
			balancer.Spec.Strategy = drawStrategy(random)
		case kind < 4:
			drawPolicy(fixture.BalancerBuilder{Balancer: balancer}, random)
		default:
			balancer.Spec.Replicas = new(drawReplicas(random))
		}
	})
}

// create makes a namespace with objects in it.
func create(ctx context.Context, cluster *harness.Cluster, namespace string, objects ...any) error {
	var options metav1.CreateOptions
	_, err := cluster.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, options)
	for _, object := range objects {
		if err != nil {
			break
		}
		switch o := object.(type) {
		case *appsv1.Deployment:
			_, err = cluster.Client.AppsV1().Deployments(namespace).Create(ctx, o, options)
		case *appsv1.StatefulSet:
			_, err = cluster.Client.AppsV1().StatefulSets(namespace).Create(ctx, o, options)
		case *v1alpha1.Balancer:
			_, err = cluster.Balancers.BalancerV1alpha1().Balancers(namespace).Create(ctx, o, options)
		case *v1alpha1.Spread:
			_, err = cluster.Balancers.BalancerV1alpha1().Spreads(namespace).Create(ctx, o, options)
		default:
			err = fmt.Errorf("cannot create a %T", o)
		}
	}
	return err
}
