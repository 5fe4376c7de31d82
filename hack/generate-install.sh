#!/usr/bin/env bash
# Copies the CRDs into the chart, and renders deploy/install.yaml from the chart's defaults.
set -euo pipefail
cd "$(dirname "$0")/.."

helm=${HELM:-helm}
if ! command -v "$helm" >/dev/null; then
	echo "$0: deploy/install.yaml is rendered by Helm. Put helm on the PATH, or its path in HELM." >&2
	exit 1
fi

rm -rf deploy/chart/files/crds
mkdir -p deploy/chart/files
cp -R deploy/crds deploy/chart/files/crds

# Versions of Helm differ in the blank lines that they leave between documents.
manifests=$("$helm" template balancer-manager deploy/chart --namespace balancer-system |
	awk '/^$/ { blanks = blanks "\n"; next } { print ($0 == "---" ? "" : blanks) $0; blanks = "" }')
cat >deploy/install.yaml <<EOF
# Generated from deploy/chart by \`make generate\`. DO NOT EDIT.
apiVersion: v1
kind: Namespace
metadata:
  name: balancer-system
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
$manifests
EOF
