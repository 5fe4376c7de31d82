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

render() { "$helm" template balancer-manager deploy/chart --namespace balancer-system "$@"; }

# The policy that keeps the CRDs goes first, so that the API server loads it while the rest is applied.
guard_first() {
	render --show-only templates/deletion-guard.yaml
	render | awk '$0 == "---" { getline; guard = /deletion-guard/; if (!guard) print "---" } !guard'
}

# Versions of Helm differ in the blank lines that they leave between documents.
manifests=$(guard_first |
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
