# How many clients can Redis serve before its p99 passes 2 ms?
#
#   benchfold run examples/capacity.yaml
#   benchfold run examples/capacity.yaml --backend kubernetes
#   benchfold run examples/capacity.yaml --repetitions 3 --report capacity.html
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata:
  name: redis-capacity
spec:
  parameters:
    image: redis:7.4
    port: 6391
    requests: 50000
  capacity: {parameter: clients, from: 8, to: 1000, resolution: 10%}
  analysis:
    objectives:
      - {name: latency, step: load, metric: GET/p99, target: {failure: {greaterThan: {fixedValue: 2ms}}}}
  setup:
    - name: server # one for all trials; in `steps`, each load would get a fresh one
      service: true
      template:
        spec:
          containers:
            - name: main
              image: "{{ image }}"
              env:
                - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
              command: [redis-server]
              args: [--bind, $(POD_IP), --port, "{{ port }}", --protected-mode, "no", --save, ""]
              readinessProbe:
                tcpSocket: {port: "{{ port }}"}
                periodSeconds: 1
  steps:
    - name: load
      timeout: 10m
      template:
        spec:
          containers:
            - name: main
              image: "{{ image }}"
              command: [redis-benchmark]
              args: [
                -h, "{{ services.server.host }}", -p, "{{ port }}",
                -c, "{{ clients }}", -n, "{{ requests }}", -t, get, --csv,
              ]
      results: {parser: redis-benchmark}
