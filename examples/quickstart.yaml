# Which block size moves data through a pipe the fastest?
# Each run lasts `millis`, so `duration` is the same for all, and `MB/s` is the result.
#
#   benchfold run examples/quickstart.yaml
#   benchfold run examples/quickstart.yaml --set millis=1000
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata:
  name: quickstart
spec:
  parameters:
    image: busybox
    millis: 200
  matrix:
    - {name: block, values: ["512", 4k, 64k, 1024k], optimize: true}
  repetitions: 5
  steps:
    - name: pipe
      template:
        spec:
          containers:
            - name: main
              image: "{{ image }}"
              command:
                - sh
                - -c
                - |
                  write_for_a_while() {
                    dd if=/dev/zero bs={{ block }} &
                    sleep {{ millis / 1000 }}
                    kill $!
                  }
                  # The reader counts what arrives in records of one megabyte.
                  write_for_a_while | LC_ALL=C dd ibs={{ block }} obs=1000000 of=/dev/null 2>&1 |
                    awk -F+ '/records out/ { print "{\"MB/s\": " $1 * 1000 / {{ millis }} "}" }'
      results: {parser: json}
  best: {step: pipe, metric: MB/s, better: higher}
