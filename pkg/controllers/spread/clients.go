package spread

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/controller-manager/pkg/clientbuilder"

	"github.com/balancermanager/balancer-manager/internal/prune"
	"github.com/balancermanager/balancer-manager/pkg/client/clientset/versioned"
)

type clients struct {
	config *rest.Config
	kube   kubernetes.Interface
	custom versioned.Interface
	// deployments and replicaSets are for watches. They do not decode what the caches would drop.
	deployments typedappsv1.DeploymentInterface
	replicaSets typedappsv1.ReplicaSetInterface
	// pods does the same for direct reads, and for the answers to writes, which are kept for a while.
	pods typedcorev1.CoreV1Interface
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
	const template, podSpec, containers, initContainers = 3, 2, 2, 20
	pruned := func(kind string, unwanted prune.Fields) (*rest.RESTClient, error) {
		return prune.Client(config, appsv1.SchemeGroupVersion.WithKind(kind), prune.Fields{prune.Metadata: {prune.ManagedFields: nil}, prune.Spec: unwanted})
	}
	deployments, deploymentErr := pruned("Deployment", prune.Fields{template: nil})
	replicaSets, replicaSetErr := pruned("ReplicaSet", prune.Fields{template: {podSpec: {containers: nil, initContainers: nil}}})
	pods, podErr := prune.Pods(config)
	kube, kubeErr := kubernetes.NewForConfig(config)
	custom, customErr := versioned.NewForConfig(plain)
	if err := errors.Join(deploymentErr, replicaSetErr, podErr, kubeErr, customErr); err != nil {
		return nil, err
	}
	return &clients{
		config: config, kube: kube, custom: custom, pods: typedcorev1.New(pods),
		deployments: typedappsv1.New(deployments).Deployments(metav1.NamespaceAll),
		replicaSets: typedappsv1.New(replicaSets).ReplicaSets(metav1.NamespaceAll),
	}, nil
}
