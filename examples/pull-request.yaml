# Does this pull request make the server slower?
#
# Each CI job runs:
#
#   benchfold run examples/pull-request.yaml --backend kubernetes --replace \
#     --build base.image=redis:7.2 --build head.image=redis:7.4
#
# Each call gets a Run and a verdict of its own, and the Runs take turns on the lock. --replace
# cancels the Run of an earlier push to the same branch. The exit code is 1 for a regression.
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata:
  name: pull-request
spec:
  parameters:
    image: redis:7.4
    client: redis:7.4
    port: 6390
    requests: 100000
  builds: # the first is the base
    - {name: base}
    - {name: head}
  locks: [benchmark-nodes]
  sameNode: true
  repetitions: 5
  steps:
    - name: server
      service: true
      template:
        spec:
          containers:
            - name: main
              image: "{{ image }}"
              command: [redis-server, --port, "{{ port }}", --protected-mode, "no", --save, ""]
              readinessProbe:
                tcpSocket: {port: "{{ port }}"}
                periodSeconds: 1
    - name: load
      timeout: 10m
      template:
        spec:
          containers:
            - name: main
              image: "{{ client }}"
              command: [redis-benchmark]
              args: [-h, "{{ services.server.host }}", -p, "{{ port }}", -n, "{{ requests }}", -t, set, --csv]
      results: {parser: redis-benchmark}
  analysis:
    maxRepetitions: 20
    objectives:
      - {name: writes, step: load, metric: SET/rps, regression: {threshold: 5%}}
