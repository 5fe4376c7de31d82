{{- if .Values.crds.enabled }}
{{- /*
These are templates because Helm never upgrades a chart's crds/ folder. They outlive the release,
and lack the label that an uninstall selects by, because deleting a CRD deletes its objects.
*/}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ $.Files.Get $path | trimPrefix "---\n" | replace "\nmetadata:\n  annotations:\n" (printf "\nmetadata:\n  annotations:%s\n" (include "balancer-manager.keep" $ | nindent 4)) | trim }}
{{- end }}
{{- end }}
