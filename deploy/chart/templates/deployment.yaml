{{- $vpa := .Values.controllers.vpaAdmission }}
{{- $spread := .Values.controllers.spread }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "balancer-manager.metadata" (list $ "balancer-manager") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "balancer-manager.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "balancer-manager.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: balancer-manager
      priorityClassName: {{ .Values.priorityClassName | default "balancer-manager" | quote }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # The standby must outlive the zone whose loss it has to make up for.
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "balancer-manager.selectorLabels" $ | nindent 14 }}
        {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: manager
          {{- with .Values.image }}
          image: {{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - --controllers={{ include "balancer-manager.controllers" . }}
            - --logging-format={{ .Values.logging.format }}
            - --v={{ .Values.logging.verbosity }}
            {{- if .Values.useServiceAccountCredentials }}
            - --use-service-account-credentials
            {{- end }}
            {{- range .Values.controllers.balancer.nodeSignals }}
            - {{ printf "--node-signal=%s" . | quote }}
            {{- end }}
            {{- if $spread.enabled }}
            - --spread-webhook-port={{ $spread.webhookPort }}
            {{- end }}
            {{- if $vpa.enabled }}
            - --vpa-status-lease-namespace={{ $vpa.statusLeaseNamespace }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: https
              containerPort: 10270
            {{- if $spread.enabled }}
            - name: spread-webhook
              containerPort: {{ $spread.webhookPort }}
            {{- end }}
            {{- if $vpa.enabled }}
            - name: vpa-webhook
              containerPort: 8000
            {{- end }}
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /livez}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- if $vpa.enabled }}
          volumeMounts:
            - name: vpa-tls
              mountPath: /etc/tls-certs
              readOnly: true
      volumes:
        - name: vpa-tls
          secret:
            secretName: {{ $vpa.tlsSecretName | default "vpa-webhook-tls" | quote }}
            items:
              - {key: ca.crt, path: caCert.pem}
              - {key: tls.crt, path: serverCert.pem}
              - {key: tls.key, path: serverKey.pem}
      {{- end }}
