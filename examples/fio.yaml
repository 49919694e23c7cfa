# At which queue depth does this disk read the fastest, for small and for large blocks?
#
#   benchfold run examples/fio.yaml                        # the disk of $TMPDIR
#   benchfold run examples/fio.yaml --backend kubernetes   # a node's disk
#   benchfold run examples/fio.yaml --set runtime=60s --set size=8g
#
# storage-classes.yaml compares storage classes.
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata:
  name: fio
spec:
  parameters:
    image: xridge/fio # any image with fio on its PATH
    runtime: 10s
    size: 1g
    direct: 1 # 0 measures the page cache, and works where O_DIRECT does not
  matrix:
    - {name: block, values: [4k, 128k]}
    - {name: depth, values: [1, 8, 32], optimize: true}
  repetitions: 3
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
                - --directory=/data
                - --rw=randread
                - --ioengine=libaio
                - --direct={{ direct }}
                - --bs={{ block }}
                - --iodepth={{ depth }}
                - --size={{ size }}
                - --time_based
                - --runtime={{ runtime }}
                - --output-format=json
              volumeMounts:
                - {name: data, mountPath: /data}
      results: {parser: fio}
  best: {step: read, metric: disk/read/iops, better: higher}
