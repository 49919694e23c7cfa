{{- $secret := .Values.postgres.secretName }}
{{- if and (gt (int .Values.replicas) 1) (not $secret) }}
{{- fail "replicas share their log, so more than one need postgres.secretName" }}
{{- end }}
{{- $store := include "benchfold.store" . }}
{{- $storeSecret := and $store .Values.store.secretName }}
{{- $artifacts := or .Values.artifacts (dict) }}
{{- $labels := include "benchfold.labels" . }}
{{- if and .Values.volume.enabled (not $secret) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "benchfold.metadata" . }}
  # The log and the store outlive the release, and the next install takes them over.
  annotations: {{ include "benchfold.kept" . }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote .Values.volume.size }}}}
  {{- with .Values.volume.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "benchfold.metadata" . }}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {{ $labels }}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "benchfold.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $secret }}
  strategy: {type: RollingUpdate}
  {{- else }}
  strategy: {type: Recreate}
  {{- end }}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata:
      labels: {{ $labels }}
      {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "9465" }}
      annotations: {{ merge (dict) .Values.podAnnotations (ternary (dict) $scrape .Values.monitoring.podMonitor) | toJson }}
    spec:
      {{- include "benchfold.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {{ $labels }}}
      containers:
        - name: controller
          {{- include "benchfold.container" . | nindent 10 }}
          args:
            - controller
            - --leader-elect
            - {{ print "--metrics-listen=" .Values.monitoring.address ":9465" | quote }}
            {{- if not $secret }}
            - --log=/var/lib/benchfold/log
            {{- end }}
            {{- if .Values.namespaced }}
            - --namespace={{ .Release.Namespace }}
            {{- end }}
            {{- if .Values.watchWorkloads }}
            - --watch-workloads
            {{- end }}
            {{- if .Values.nodeTuning }}
            - --node-tuning
            {{- end }}
            {{- with .Values.shard }}
            - --shard={{ . }}
            {{- end }}
            {{- range .Values.triggers }}
            - --triggers={{ . }}
            {{- end }}
            {{- range .Values.allowKinds }}
            - --allow-kind={{ . }}
            {{- end }}
            {{- range .Values.allowDestinations }}
            - {{ print "--allow-destination=" . | quote }}
            {{- end }}
            {{- if and $artifacts.url $artifacts.maxAge }}
            - {{ print "--artifacts-max-age=" $artifacts.maxAge | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $artifacts.secretName }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          env:
            - {name: BENCHFOLD_AGENT_IMAGE, value: {{ include "benchfold.image" . }}}
            {{- with $artifacts.url }}
            - {name: BENCHFOLD_ARTIFACTS, value: {{ quote . }}}
            {{- end }}
            {{- if $secret }}
            - name: BENCHFOLD_LOG_URL
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: {{ quote .Values.postgres.secretKey }}}}
            {{- end }}
            {{- with $store }}
            # As a variable, it also serves `kubectl exec … benchfold alerts`.
            - name: BENCHFOLD_STORE
              {{ . }}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports: [{name: metrics, containerPort: 9465}]
          # With six failures, a batch that is merely slow gets another minute to end.
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          volumeMounts:
            - {name: log, mountPath: {{ not $secret | ternary "/var/lib/benchfold" "/etc/benchfold" }}}
            - {name: tmp, mountPath: /tmp}
            {{- if $storeSecret }}
            - {name: store, mountPath: /etc/benchfold-store}
            {{- end }}
      volumes:
        - name: log
          {{- if $secret }}
          secret: {secretName: {{ quote $secret }}}
          {{- else if .Values.volume.enabled }}
          persistentVolumeClaim: {claimName: {{ include "benchfold.name" . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        # Outputs wait here on their way to the artifact storage.
        - {name: tmp, emptyDir: {}}
        {{- with $storeSecret }}
        - {name: store, secret: {secretName: {{ quote . }}}}
        {{- end }}
