{{- if and .Values.namespaced .Values.nodeTuning }}
{{- fail "nodeTuning needs rights on nodes, which a namespaced release cannot have" }}
{{- end }}
{{- if and .Values.crds (not .Values.namespaced) (not .Values.shard) }}
{{- range $role := list "view" "edit" }}
---
# Adds our kinds to a built-in role. admin includes edit, and edit includes view.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: benchfold:{{ $role }}
  labels:
    app.kubernetes.io/name: benchfold
    app.kubernetes.io/instance: benchfold
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [benchfold.dev]
    resources: [{{ include "benchfold.kinds" $ }}]
    verbs: [{{ eq $role "view" | ternary "get, list, watch" "create, update, patch, delete, deletecollection" }}]
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "benchfold.metadata" . }}
{{- $name := include "benchfold.name" . }}
{{- range $job, $kind := dict "controller" (ternary "Role" "ClusterRole" .Values.namespaced) "election" "Role" }}
{{- $metadata := printf "name: %s:%s\nlabels: %s" $name $job (include "benchfold.labels" $) }}
{{- if eq $kind "Role" }}{{ $metadata = print $metadata "\nnamespace: " (quote $.Release.Namespace) }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- nindent 2 $metadata }}
rules:
{{- if eq $job "election" }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [update]}
{{- else }}
  {{- include "benchfold.rules" $ }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- nindent 2 $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: "{{ $name }}:{{ $job }}"}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}]
{{- end }}

{{/* What the controller needs wherever it watches. */}}
{{- define "benchfold.rules" }}
  {{- $kinds := include "benchfold.kinds" . }}
  - {apiGroups: [benchfold.dev], resources: [{{ $kinds }}], verbs: [get, list, watch]}
  - {apiGroups: [benchfold.dev], resources: [{{ replace "," "/status," $kinds }}/status], verbs: [update]}
  # An owner reference that blocks its owner's deletion needs this right on the owner.
  - {apiGroups: [benchfold.dev], resources: [scenarios/finalizers, runs/finalizers, benchmarkjobs/finalizers], verbs: [update]}
  - {apiGroups: [benchfold.dev], resources: [runs, benchmarkjobs], verbs: [create, patch, delete]}
  - {apiGroups: [benchfold.dev], resources: [analyses, profiles], verbs: [create]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods/log, secrets], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, delete]}
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ ternary .Release.Namespace "kube-system" .Values.namespaced | quote }}]
    verbs: [get]
  {{- if .Values.watchWorkloads }}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
  - {apiGroups: [benchfold.dev], resources: [profiles], verbs: [delete]}
  {{- end }}
  {{- $groups := dict "configmap" "" "deployment" "apps" "statefulset" "apps" "build" "build.openshift.io" }}
  {{- range .Values.triggers }}
  - {apiGroups: [{{ index $groups . | quote }}], resources: [{{ . }}s], verbs: [get, list, watch]}
  {{- end }}
  {{- range .Values.allowKinds }}
  {{- $kind := splitn "." 2 (print . ".") }}
  - {apiGroups: [{{ trimSuffix "." $kind._1 | quote }}], resources: [{{ quote $kind._0 }}], verbs: [get, list, watch, create, delete]}
  {{- end }}
  {{- if not .Values.namespaced }}
  # A verdict and a stored result name their nodes' kernel and instance type.
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  {{- end }}
  {{- if .Values.nodeTuning }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [tuned.openshift.io], resources: [profiles], verbs: [get, list, watch]}
  {{- end }}
{{- end }}
