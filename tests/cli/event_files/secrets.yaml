# Every CANARY reaches a secret's place by another road.
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata: {name: secrets}
spec:
  parameters:
    licence: CANARY-parameter
    database: postgres://bench:CANARY-parameter-url@db/bench
    extra: [{name: EXTRA, value: CANARY-list}]
    greeting: CANARY-greeting
  matrix:
    - {name: tenant, values: [CANARY-matrix-a, CANARY-matrix-b, CANARY-excluded]}
    - {name: threads, values: [4]}
  exclude: [{tenant: CANARY-excluded}]
  builds:
    - {name: base, parameters: {key: CANARY-build}}
  steps:
    - name: measure
      results: {parser: json}
      template:
        metadata:
          annotations:
            kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"x": "CANARY-annotation"}}'
        spec:
          containers:
            - name: main
              image: busybox
              command: [sh, -c, 'echo "$A $B $C"; echo "{\"qps\": {{ threads * 3 }}}" # PGPASSWORD=CANARY-script', --token]
              args:
                - CANARY-next-argument
                - --password=CANARY-flag with CANARY-space
                - https://user:CANARY-url@example.com/?api_key=CANARY-query
                - "{{ database }}"
                - "{{ greeting }} {{ tenant | lower }}"
              env:
                - {name: A, value: CANARY-literal}
                - {name: B, value: "CANARY-prefix{{ licence | upper }}"}
                - {name: C, value: "{{ tenant }}:{{ key | default('CANARY-default') }}"}
                - {name: THREADS, value: "{{ threads }}"}
                - {name: STORE, value: container}
  teardown:
    - name: fail
      template:
        spec:
          containers:
            - name: main
              image: busybox
              command: [sh, -c, 'echo "$EXTRA" | tr A-Z a-z; exit 3']
              env: "{{ extra }}"
