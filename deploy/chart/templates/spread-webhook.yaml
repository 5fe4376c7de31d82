{{- if .Values.controllers.spread.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "balancer-manager.metadata" (list $ "balancer-manager-webhook") | nindent 2 }}
spec:
  selector:
    {{- include "balancer-manager.selectorLabels" . | nindent 4 }}
  ports:
    - name: spread-webhook
      port: {{ .Values.controllers.spread.webhookPort }}
      targetPort: spread-webhook
---
# The manager fills this in. It may not create it, so none is left after an uninstall.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ "balancer-manager") | nindent 2 }}
{{- end }}
