#!/usr/bin/env bash
# Writes docs/reference from the CRDs and from the manager's --help.
set -euo pipefail
cd "$(dirname "$0")/.."

go build -o bin/tools/ ./hack/reference
bin/tools/reference api deploy/crds/*.yaml >docs/reference/api.md
# Some defaults follow the pod that this runs in.
POD_NAMESPACE=balancer-system POD_IP= go run ./cmd/balancer-manager --help | bin/tools/reference flags >docs/reference/flags.md
