# Tunes problems.txt of the config map tiletune-problems, in four shards. See docs/clusters.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: tiletune-sweep
spec:
  completionMode: Indexed
  completions: 4 # The same number as in --shard.
  parallelism: 4
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      - action: Ignore # A preempted pod's successor goes on from what the daemon has.
        onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      labels: {app.kubernetes.io/name: tiletune, app.kubernetes.io/component: tuner}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7433
        runAsGroup: 7433
        fsGroup: 7433
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tuner
          image: tiletune-gpu
          # Naming the device makes a pod fail if its GPU is unusable. By default it would tune for the CPU.
          command: [tiletune, sweep, /problems/problems.txt, --here, --device, "cuda:0", --shard, "$(JOB_COMPLETION_INDEX)/4"]
          env:
            - {name: TILETUNE_SERVER, value: "http://tiletune:7433"}
            - {name: TILETUNE_TOKEN_FILE, value: /etc/tiletune/token}
            - {name: TILETUNE_CACHE, value: /scratch/cache}
            - {name: TILETUNE_LOCK_DIR, value: /scratch}
            - {name: TMPDIR, value: /scratch}
          resources:
            requests: {cpu: "8", memory: 16Gi} # Compiling takes most of a sweep's time.
            limits: {nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: token, mountPath: /etc/tiletune, readOnly: true}
            - {name: scratch, mountPath: /scratch}
            - {name: problems, mountPath: /problems, readOnly: true}
      volumes:
        - {name: token, secret: {secretName: tiletune-token}}
        - {name: scratch, emptyDir: {}}
        - {name: problems, configMap: {name: tiletune-problems}}
