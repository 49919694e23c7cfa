# Which storage class reads the fastest within a latency limit, for each block size?
#
#   benchfold run examples/storage-classes.yaml --backend kubernetes --matrix class=gp3,io2
#
# Each class gets one volume, which is filled once and deleted at the end. The controller needs
# `--allow-kind persistentvolumeclaims`. In a local run, each volume is a folder below $TMPDIR.
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata:
  name: storage-classes
spec:
  parameters:
    image: xridge/fio # any image with fio on its PATH
    capacity: 10Gi
    size: 4g
    runtime: 30s
    direct: 1 # 0 measures the page cache, and works where O_DIRECT does not
  matrix:
    - {name: class, values: [standard, premium], optimize: true}
    - {name: block, values: [4k, 64k, 1m]}
  repetitions: 3
  setup:
    - name: disk
      service: true
      forEach: [class]
      resource:
        manifest:
          apiVersion: v1
          kind: PersistentVolumeClaim
          spec:
            storageClassName: "{{ class }}"
            accessModes: [ReadWriteOnce]
            resources: {requests: {storage: "{{ capacity }}"}}
    - name: prefill # blocks that were never written are read without touching the disk
      forEach: [class]
      template:
        spec:
          volumes: &volumes
            - {name: data, persistentVolumeClaim: {claimName: "{{ services.disk.name }}"}}
          containers:
            - name: main
              image: "{{ image }}"
              command: [fio, --name=fill, --filename=/data/file, --rw=write, --bs=1m, "--size={{ size }}", --end_fsync=1]
              volumeMounts: &mounts
                - {name: data, mountPath: /data}
  steps:
    - name: read
      timeout: 10m
      template:
        spec:
          volumes: *volumes
          containers:
            - name: main
              image: "{{ image }}"
              command:
                - fio
                - --name=disk
                - --filename=/data/file
                - --allow_file_create=0
                - --rw=randread
                - --ioengine=libaio
                - --iodepth=16
                - --direct={{ direct }}
                - --bs={{ block }}
                - --size={{ size }}
                - --time_based
                - --runtime={{ runtime }}
                - --output-format=json
              volumeMounts: *mounts
      results: {parser: fio}
  analysis:
    objectives:
      - {name: latency, metric: disk/read/p99, target: {failure: {greaterThan: {fixedValue: 500ms}}}}
  best: {step: read, metric: disk/read/iops, better: higher, withinObjectives: true}
