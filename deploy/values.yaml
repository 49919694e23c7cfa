# The controller's image, from which steps also get the agent. Empty means benchfold:VERSION.
image: ""
imagePullSecrets: []

# Install the CRDs, and add our kinds to the roles view and edit. A namespaced release or a shard never
# does. Uninstalling keeps the CRDs, and with them all Scenarios and results.
crds: true
# Watch only the release's namespace, with Roles alone.
namespaced: false
# Handle the objects labelled benchfold.dev/shard=NAME. Empty means those without the label.
shard: ""

# The log is on this volume, which uninstalling keeps. Without one, its history goes with the pod.
volume:
  enabled: true
  size: 1Gi
  storageClassName: ""
# Or the log is in PostgreSQL, at the URL in this Secret. The Secret's other keys are files in
# /etc/benchfold, so the URL may say sslrootcert=/etc/benchfold/ca.crt.
postgres:
  secretName: ""
  secretKey: url
# Every Run's results are kept in a store. It is beside the log: an
# SQLite file on the volume, or tables in the same database. With neither, there is no store.
store:
  enabled: true
  # Or it is in PostgreSQL, at the URL in this Secret, whose other keys are files in /etc/benchfold-store.
  secretName: ""
  secretKey: url
# Keep every attempt's output and files at s3://BUCKET/PREFIX. The Secret's keys become variables:
# AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, and perhaps AWS_REGION or AWS_ENDPOINT_URL.
artifacts:
  url: ""
  secretName: ""
  maxAge: 30d
# More than one need PostgreSQL.
replicas: 1

# Each of these four adds rights.
# Give a Profile to each Deployment and StatefulSet that asks for one by annotation.
watchWorkloads: false
# The kinds that may trigger Runs: configmap, deployment, statefulset, build.
triggers: []
# The kinds that steps may create, as PLURAL.GROUP, or such as persistentvolumeclaims in the core group.
allowKinds: []
# Let Scenarios label nodes.
nodeTuning: false

# Send queries and webhooks only here: HOST, *.DOMAIN or a network, perhaps with :PORT. Empty means
# anywhere but link-local addresses.
allowDestinations: []

monitoring:
  # On a cluster with only IPv6, "[::]".
  address: 0.0.0.0
  # For the Prometheus Operator.
  podMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar finds.
  dashboard: false
  # For these three, such as the label that your Prometheus selects by.
  labels: {}

# Before an uninstall, the controller gets this long to clean up after the Runs that are under way.
drainTimeout: 4m

# Such as --log-format=json or --log-max-size=512Mi.
extraArgs: []
extraEnv: []
resources:
  requests: {cpu: 50m, memory: 128Mi}
# The user is the image's, or the one that OpenShift assigns. This fsGroup makes the volume writable.
# It is left out where there is none, and on OpenShift, which assigns that too.
podSecurityContext:
  runAsNonRoot: true
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
