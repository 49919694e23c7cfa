{{- if and .Values.crds (not .Values.namespaced) (not .Values.shard) }}
{{- /* Not in crds/, which Helm would never upgrade. */}}
{{- range .Files.Get "crds.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml . }}
{{- $_ := set $crd.metadata "annotations" (include "benchfold.kept" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
