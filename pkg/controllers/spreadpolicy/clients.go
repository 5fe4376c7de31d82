package spreadpolicy

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/controller-manager/pkg/clientbuilder"

	"github.com/balancermanager/balancer-manager/internal/prune"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
)

type clients struct {
	kube    kubernetes.Interface
	custom  versioned.Interface
	dynamic dynamic.Interface
	// deployments does not decode their containers.
	deployments *rest.RESTClient
}

func newClients(builder clientbuilder.ControllerClientBuilder) (*clients, error) {
	config, err := builder.Config(controllerName)
	if err != nil {
		return nil, err
	}
	// A foreign host hands out protobuf, which custom resources do not have.
	plain := rest.CopyConfig(config)
	plain.ContentType, plain.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON

	// The numbers of fields in generated.proto.
	const template, containers, initContainers = 3, 2, 20
	deployments, deploymentErr := prune.Client(config, appsv1.SchemeGroupVersion.WithKind("Deployment"), prune.Fields{
		prune.Metadata: {prune.ManagedFields: nil},
		prune.Spec:     {template: {prune.Spec: {containers: nil, initContainers: nil}}},
		prune.Status:   nil,
	})
	kube, kubeErr := kubernetes.NewForConfig(config)
	custom, customErr := versioned.NewForConfig(plain)
	untyped, untypedErr := dynamic.NewForConfig(plain)
	return &clients{kube: kube, custom: custom, dynamic: untyped, deployments: deployments}, errors.Join(deploymentErr, kubeErr, customErr, untypedErr)
}
