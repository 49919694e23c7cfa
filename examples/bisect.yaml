# Finds the commit that made a C program slower.
#
# In its repository:
#
#   benchfold bisect bisect.yaml --good v1.0 --bad main
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata:
  name: program
spec:
  parameters:
    checkout: .                # `run` measures the working folder, and `bisect` each commit
  setup:
    - name: compile
      forEach: [build]         # once for each commit that is tried
      template:
        spec:
          containers:
            - name: main
              image: gcc
              workingDir: "{{ checkout }}"
              command: [cc, -O1, -o, program, main.c]
  steps:
    - name: run
      template:
        spec:
          containers:
            - name: main
              image: gcc
              workingDir: "{{ checkout }}"
              command: [./program]
