package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/util/keyutil"
	"k8s.io/controller-manager/pkg/clientbuilder"
	"k8s.io/klog/v2"
	kube "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	tokens "k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/serviceaccount"
)

// startTokenController fills in the Secrets that ask for a ServiceAccount's token. It is the one
// controller whose exported descriptor cannot build it: that has no client.
func startTokenController(ctx context.Context, shared kube.ControllerContext, clients clientbuilder.SimpleControllerClientBuilder) error {
	settings := shared.ComponentConfig.SAController
	if settings.ServiceAccountKeyFile == "" {
		return nil
	}
	key, err := keyutil.PrivateKeyFromFile(settings.ServiceAccountKeyFile)
	if err != nil {
		return fmt.Errorf("--service-account-private-key-file: %w", err)
	}
	authority := clients.ClientConfig.CAData
	if settings.RootCAFile != "" {
		if authority, err = os.ReadFile(settings.RootCAFile); err != nil {
			return fmt.Errorf("--root-ca-file: %w", err)
		}
	}
	signer, signerErr := serviceaccount.JWTTokenGenerator(serviceaccount.LegacyIssuer, key)
	client, clientErr := clients.Client("tokens-controller")
	if err := errors.Join(signerErr, clientErr); err != nil {
		return err
	}
	core := shared.InformerFactory.Core().V1()
	controller, err := tokens.NewTokensController(klog.FromContext(ctx), core.ServiceAccounts(), core.Secrets(), client,
		tokens.TokensControllerOptions{TokenGenerator: signer, RootCA: authority})
	if err != nil {
		return err
	}
	go controller.Run(ctx, int(settings.ConcurrentSATokenSyncs))
	return nil
}
