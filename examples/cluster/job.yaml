# kubectl create secret generic fuzzing --from-literal=AWS_ACCESS_KEY_ID=… --from-literal=AWS_SECRET_ACCESS_KEY=…
apiVersion: batch/v1
kind: Job
metadata: {name: fuzz-prog}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 5
  podFailurePolicy:
    rules:
      # A worker that is moved (143) has not failed, and one that ends with bugs (3) is not run again.
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
      - {action: FailIndex, onExitCodes: {operator: In, values: [3]}}
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: prog-fuzz:1 # from the Dockerfile beside this
          args: [--sync, "s3://fuzzing/prog", --time, 24h, --worker, "pod-$(JOB_COMPLETION_INDEX)", --, "@@"]
          envFrom: [{secretRef: {name: fuzzing}}]
          resources: {requests: {cpu: "1", memory: 3Gi}}
