{{/*
`benchfold manifests` renders this file, rights.yaml and controller.yaml too. Besides Go's own functions,
these three may use only those in src/commands/manifests/chart.rs. Write their comments in YAML: in
that renderer, a template comment that trims the space before it also trims the line break after it.
*/}}

{{/* Not the release's name: two controllers for the same objects should collide at once. */}}
{{- define "benchfold.name" -}}
benchfold{{ with .Values.shard }}-{{ . }}{{ end }}
{{- end }}

{{- define "benchfold.labels" -}}
{app.kubernetes.io/name: benchfold, app.kubernetes.io/instance: {{ include "benchfold.name" . }}}
{{- end }}

{{- define "benchfold.metadata" -}}
metadata:
  name: {{ include "benchfold.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "benchfold.labels" . }}
{{- end }}

{{/* Annotations that keep Helm and Argo CD from deleting an object. */}}
{{- define "benchfold.kept" -}}
{ {{- if eq .Release.Service "Helm" }}helm.sh/resource-policy: keep, {{ end }}argocd.argoproj.io/sync-options: "Delete=false,Prune=false"}
{{- end }}

{{- define "benchfold.kinds" -}}
scenarios, runs, benchmarkjobs, analysisdefinitions, analyses, metricsproviders, profiles
{{- end }}

{{/* Where the results store is, as the rest of an entry of `env`. Empty if there is none. */}}
{{- define "benchfold.store" -}}
{{- $store := or .Values.store (dict) }}
{{- $secret := ternary $store .Values.postgres (not (not $store.secretName)) }}
{{- if not $store.enabled }}
{{- else if $secret.secretName -}}
valueFrom: {secretKeyRef: {name: {{ quote $secret.secretName }}, key: {{ quote $secret.secretKey }}}}
{{- else if .Values.volume.enabled -}}
value: /var/lib/benchfold/results.db
{{- end }}
{{- end }}

{{/* What the controller's pod and the uninstall hook's have in common. */}}
{{- define "benchfold.pod" -}}
serviceAccountName: {{ include "benchfold.name" . }}
{{- $context := or .Values.podSecurityContext (dict) }}
{{- $hasVolume := and .Values.volume.enabled (not .Values.postgres.secretName) }}
{{- $isOpenShift := has "security.openshift.io/v1" .Capabilities.APIVersions }}
{{- if and (eq (int $context.fsGroup) 65532) (or $isOpenShift (not $hasVolume)) }}
{{- $context = omit $context "fsGroup" }}
{{- end }}
securityContext: {{ toJson $context }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "benchfold.image" -}}
{{ or .Values.image (print "benchfold:" .Chart.AppVersion) | quote }}
{{- end }}

{{- define "benchfold.container" -}}
image: {{ include "benchfold.image" . }}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
