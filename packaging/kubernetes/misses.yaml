# Every hour, two pods tune up to 50 each of the problems that clients missed most. See docs/clusters.md.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tiletune-misses
spec:
  schedule: "0 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      completions: 2
      parallelism: 2
      backoffLimit: 2
      activeDeadlineSeconds: 3300 # A pod that is stopped sends what it has measured.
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
              command: [tiletune, sweep, --here, --device, "cuda:0", --misses, "50"]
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
          volumes:
            - {name: token, secret: {secretName: tiletune-token}}
            - {name: scratch, emptyDir: {}}
