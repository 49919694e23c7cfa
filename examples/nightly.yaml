# Compares each new image with the one before, every night and whenever CI names one.
#   kubectl create configmap builds --from-literal=image=redis:7.4 --dry-run=client -o yaml | kubectl apply -f -
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata: {name: nightly}
spec:
  schedule: {cron: "0 2 * * *", timeZone: Europe/Berlin}
  triggers: [{kind: ConfigMap, name: builds}]
  locks: [cache-nodes]
  parameters: {requests: 100000, image: "redis:7"}   # a trigger's image goes before this one
  repetitions: 5
  steps:
    - name: server
      service: true
      template:
        spec:
          containers:
            - {name: main, image: "{{ image }}", readinessProbe: {tcpSocket: {port: 6379}}}
    - name: load
      template:
        spec:
          containers:
            - name: main
              image: "{{ image }}"
              command: [redis-benchmark, -h, "{{ services.server.host }}", -t, get, -n, "{{ requests }}"]
      results: {parser: redis-benchmark}
  analysis:
    objectives: [{name: throughput, step: load, metric: GET/rps, regression: {threshold: 5%}}]
  profile: cache
