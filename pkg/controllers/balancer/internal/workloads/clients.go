package workloads

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/balancermanager/balancer-manager/internal/prune"
)

// Clients are what a [Cache] talks to the API server with.
type Clients struct {
	// Config speaks JSON.
	Config   *rest.Config
	Kube     kubernetes.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	CRDs     apiextensions.CustomResourceDefinitionInterface

	// deployments leaves out the bulk of their templates.
	deployments typedappsv1.DeploymentsGetter
}

// NewClients makes the clients from a host's configuration.
func NewClients(hostConfig *rest.Config) (Clients, error) {
	// A host may hand out protobuf, which custom resources do not speak.
	config := rest.CopyConfig(hostConfig)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON

	// The numbers of fields in generated.proto.
	const template, podSpec, volumes, containers, initContainers = 3, 2, 1, 2, 20
	apps, appsErr := prune.Client(hostConfig, appsv1.SchemeGroupVersion.WithKind("Deployment"),
		prune.Fields{
			prune.Metadata: {prune.ManagedFields: nil},
			prune.Spec:     {template: {prune.Metadata: nil, podSpec: {volumes: nil, containers: nil, initContainers: nil}}},
		})
	kube, kubeErr := kubernetes.NewForConfig(hostConfig)
	dynamicClient, dynamicErr := dynamic.NewForConfig(config)
	metadataClient, metadataErr := metadata.NewForConfig(config)
	crds, crdErr := apiextensions.NewForConfig(config)
	if err := errors.Join(appsErr, kubeErr, dynamicErr, metadataErr, crdErr); err != nil {
		return Clients{}, err
	}
	return Clients{
		Config: config, Kube: kube, Dynamic: dynamicClient, Metadata: metadataClient, CRDs: crds.CustomResourceDefinitions(),
		deployments: typedappsv1.New(apps),
	}, nil
}
