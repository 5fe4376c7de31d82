package main

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/controller-manager/app"
	"k8s.io/controller-manager/controller"
	"k8s.io/controller-manager/pkg/clientbuilder"
	"k8s.io/controller-manager/pkg/healthz"
	kube "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
)

// runControllers runs Kubernetes' controllers and ours until ctx ends.
func (h *host) runControllers(ctx context.Context) error {
	own := clientbuilder.SimpleControllerClientBuilder{ClientConfig: h.config.Kubeconfig}
	var clients clientbuilder.ControllerClientBuilder = own
	if h.config.ComponentConfig.KubeCloudShared.UseServiceAccountCredentials {
		clients = clientbuilder.NewDynamicClientBuilder(rest.AnonymousClientConfig(h.config.Kubeconfig), h.config.Client.CoreV1(), metav1.NamespaceSystem)
	}
	shared, err := kube.CreateControllerContext(ctx, h.config, own, clients)
	if err != nil {
		return err
	}

	descriptors := kube.NewControllerDescriptors()
	delete(descriptors, names.ServiceAccountTokenController)
	stock, err := kube.BuildControllers(ctx, shared, descriptors, h.routes, h.health)
	if err != nil {
		return err
	}
	if err := startTokenController(ctx, shared, own); err != nil {
		return err
	}
	if err := h.startAdded(ctx, shared, own); err != nil {
		return err
	}

	shared.ObjectOrMetadataInformerFactory.Start(ctx.Done()) // It includes the typed informers.
	close(shared.InformersStarted)
	kube.RunControllers(ctx, shared, stock, kube.ControllerStartJitter, h.config.ControllerShutdownTimeout)
	<-ctx.Done() // With none of Kubernetes' controllers selected, that has returned at once.
	return nil
}

// startAdded is all that our controllers need of a host. They act as the process itself.
func (h *host) startAdded(ctx context.Context, shared kube.ControllerContext, clients clientbuilder.ControllerClientBuilder) error {
	controllerContext := app.ControllerContext{
		ClientBuilder:                   clients,
		InformerFactory:                 shared.InformerFactory,
		ObjectOrMetadataInformerFactory: shared.ObjectOrMetadataInformerFactory,
		RESTMapper:                      shared.RESTMapper,
		Stop:                            ctx.Done(),
		InformersStarted:                shared.InformersStarted,
		ResyncPeriod:                    shared.ResyncPeriod,
		ControllerManagerMetrics:        shared.ControllerManagerMetrics,
	}
	for _, descriptor := range h.added {
		running, _, err := descriptor.RunController(ctx, controllerContext)
		if err != nil {
			return err
		}
		if checkable, ok := running.(controller.HealthCheckable); ok {
			h.health.AddHealthChecker(healthz.NamedHealthChecker(descriptor.Name, checkable.HealthChecker()))
		}
	}
	return nil
}
