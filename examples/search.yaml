# Which settings give this disk the most reads a second, with a p99 under 5 ms?
#
#   benchfold run examples/search.yaml
#   benchfold run examples/search.yaml --backend kubernetes
#   benchfold run examples/search.yaml --set runtime=30s --report search.html
#
# There are 12,288 cells. The search runs 40 trials.
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata:
  name: disk-search
spec:
  parameters:
    image: xridge/fio # any image with fio on its PATH
    runtime: 5s
    size: 1g
    direct: 1 # 0 measures the page cache, and works where O_DIRECT does not
  matrix:
    - {name: engine, values: [libaio, io_uring, posixaio]} # one that this kernel lacks just fails
    - {name: depth, range: {from: 1, to: 256, scale: log}}
    - {name: jobs, range: {from: 1, to: 4}}
    - {name: batch, values: [1, 4, 16, 64]}
  search: {trials: 40}
  best: {step: read, metric: disk/read/iops, better: higher, withinObjectives: true}
  analysis:
    objectives:
      - {name: latency, metric: disk/read/p99, target: {failure: {greaterThan: {fixedValue: 5ms}}}}
  steps:
    - name: read
      timeout: 10m
      template:
        spec:
          volumes:
            - {name: data, emptyDir: {}}
          containers:
            - name: main
              image: "{{ image }}"
              command:
                - fio
                - --name=disk
                - --filename=/data/file
                - --rw=randread
                - --ioengine={{ engine }}
                - --iodepth={{ depth }}
                - --iodepth_batch_submit={{ batch }}
                - --numjobs={{ jobs }}
                - --group_reporting
                - --direct={{ direct }}
                - --size={{ size }}
                - --time_based
                - --runtime={{ runtime }}
                - --output-format=json
              volumeMounts:
                - {name: data, mountPath: /data}
      results: {parser: fio}
