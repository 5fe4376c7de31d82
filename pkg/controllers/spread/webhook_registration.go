package spread

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	admissionregistrationinformers "k8s.io/client-go/informers/admissionregistration/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/balancermanager/balancer-manager/internal/webhook"
	"github.com/balancermanager/balancer-manager/internal/workers"
)

const (
	// repairDelay slows the fight with anything else that keeps rewriting the configuration.
	repairDelay = 250 * time.Millisecond
	// withdrawTimeout bounds the exit while the API server is away.
	withdrawTimeout = 2 * time.Second
)

var errNotRegistered = errors.New("the MutatingWebhookConfiguration " + webhookConfigurationName +
	" does not send this namespace's pods to the manager; if that lasts, the manager's log says why")

// webhookRegistration keeps this replica's part of the MutatingWebhookConfiguration, and follows
// the other replicas' parts. That one object is all that they share.
type webhookRegistration struct {
	endpoint      *webhookEndpoint
	identity      *webhook.Identity
	spreads       cache.Store
	spreadsSynced cache.DoneChecker
	reachChanged  func(namespace string)
	queue         *workers.Pool[string]
	client        webhook.Configurations

	// term is set once this replica leads, and ends when it no longer does.
	term   atomic.Pointer[context.Context]
	synced atomic.Bool
	latest atomic.Pointer[registeredWebhook]
}

// registeredWebhook is one version of the configuration. It has no webhooks if there is none.
type registeredWebhook struct {
	configuration *webhook.Configuration
	trusted       []*x509.Certificate
	leader        string
	// reached are the namespaces whose pods come to this replica as the leader.
	reached sets.Set[string]
}

func newWebhookRegistration(endpoint *webhookEndpoint, identity *webhook.Identity, spreads cache.SharedInformer, reachChanged func(string)) (*webhookRegistration, error) {
	r := &webhookRegistration{endpoint: endpoint, identity: identity, spreads: spreads.GetStore(), reachChanged: reachChanged}
	r.queue = workers.New("spread-webhook", clock.RealClock{}, r.sync)
	r.latest.Store(&registeredWebhook{configuration: &webhook.Configuration{}})
	enqueue := func(any) { r.queue.Add(webhookConfigurationName) }
	handler, err := spreads.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, DeleteFunc: enqueue})
	if err != nil {
		return nil, err
	}
	r.spreadsSynced = handler.HasSyncedChecker()
	return r, nil
}

// run keeps this replica registered until ctx ends, and then withdraws it.
func (r *webhookRegistration) run(ctx context.Context, client kubernetes.Interface) error {
	r.client = client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	informer := admissionregistrationinformers.NewFilteredMutatingWebhookConfigurationInformer(client, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, webhookConfigurationName).String()
	})
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { r.observe(added.(*webhook.Configuration)) },
		UpdateFunc: func(_, updated any) { r.observe(updated.(*webhook.Configuration)) },
		DeleteFunc: func(any) { r.observe(&webhook.Configuration{}) },
	})
	if err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	r.synced.Store(cache.WaitFor(ctx, "", handler.HasSyncedChecker()))
	r.queue.Add(webhookConfigurationName)
	r.queue.Run(ctx, 1)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	withdrawal := replicaClaim{endpoint: r.endpoint, trust: func(bundle []*x509.Certificate) []*x509.Certificate {
		return r.identity.Others(time.Now(), bundle)
	}}
	if err := r.write(ctx, withdrawal); err != nil {
		klog.FromContext(ctx).Info("This replica's certificate stays registered until it expires", "reason", err.Error())
	}
	return nil
}

func (r *webhookRegistration) observe(configuration *webhook.Configuration) {
	next := &registeredWebhook{configuration: configuration, trusted: webhook.Trusted(configuration), leader: configuration.Annotations[leaderAnnotation]}
	if next.leader == r.endpoint.address.String() && r.isTrustedBy(next) {
		next.reached = sets.New(registeredNamespaces(configuration)...)
	}
	for namespace := range r.latest.Swap(next).reached.SymmetricDifference(next.reached) {
		r.reachChanged(namespace)
	}
	r.queue.AddAfter(webhookConfigurationName, repairDelay)
}

func (r *webhookRegistration) sync(ctx context.Context, key string) error {
	r.queue.AddAfter(key, r.identity.RotationInterval())
	now, latest := time.Now(), r.latest.Load()
	if err := r.identity.Rotate(now, latest.trusted); err != nil {
		return err
	}
	claim := replicaClaim{endpoint: r.endpoint, leading: r.leading(), trust: func(bundle []*x509.Certificate) []*x509.Certificate {
		return r.identity.Join(now, bundle)
	}}
	if claim.leading {
		claim.namespaces = r.namespacesWithSpreads()
	}
	wanted := latest.configuration.DeepCopy()
	if err := claim.applyTo(wanted); err != nil || equality.Semantic.DeepEqual(wanted, latest.configuration) {
		return err
	}
	return r.write(ctx, claim)
}

func (r *webhookRegistration) write(ctx context.Context, claim replicaClaim) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		return webhook.Register(ctx, r.client, webhookConfigurationName, claim.applyTo)
	})
	if err != nil {
		return fmt.Errorf("writing the MutatingWebhookConfiguration %s, which is installed with the manager: %w", webhookConfigurationName, err)
	}
	return nil
}

func (r *webhookRegistration) namespacesWithSpreads() []string {
	namespaces := sets.New[string]()
	for _, key := range r.spreads.ListKeys() {
		namespace, _, _ := cache.SplitMetaNamespaceKey(key) // The store made the key.
		namespaces.Insert(namespace)
	}
	return sets.List(namespaces)
}

// lead waits until every Spread is known, so that no namespace is dropped for a moment.
func (r *webhookRegistration) lead(term context.Context) {
	if cache.WaitFor(term, "", r.spreadsSynced) {
		r.term.Store(&term)
		r.queue.Add(webhookConfigurationName)
		context.AfterFunc(term, func() { r.queue.Add(webhookConfigurationName) })
	}
}

func (r *webhookRegistration) leading() bool {
	term := r.term.Load()
	return term != nil && (*term).Err() == nil
}

func (r *webhookRegistration) isTrustedBy(registered *registeredWebhook) bool {
	return slices.ContainsFunc(registered.trusted, r.identity.Certificate().Leaf.Equal)
}

// ready does not wait for a configuration that has been deleted, as nothing is sent to us then.
func (r *webhookRegistration) ready() error {
	if latest := r.latest.Load(); !r.synced.Load() || latest.configuration.Name != "" && !r.isTrustedBy(latest) {
		return errors.New("the webhook's certificate is not registered yet")
	}
	return nil
}
