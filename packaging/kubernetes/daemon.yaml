# The daemon, with no GPU, at http://tiletune:7433. It needs the secret tiletune-token. See docs/clusters.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tiletune
spec:
  accessModes: [ReadWriteOnce] # Choose block storage: SQLite's log does not work on a network file system.
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: tiletune
spec:
  selector: {app.kubernetes.io/name: tiletune, app.kubernetes.io/component: daemon}
  ports:
    - {name: http, port: 7433, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tiletune
spec:
  replicas: 1
  strategy: {type: Recreate} # The old pod must let go of the volume first.
  selector:
    matchLabels: {app.kubernetes.io/name: tiletune, app.kubernetes.io/component: daemon}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tiletune, app.kubernetes.io/component: daemon}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7433
        runAsGroup: 7433
        fsGroup: 7433
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: daemon
          image: tiletune
          command: [tiletune, serve, --listen, "0.0.0.0:7433", --device, none]
          env:
            - {name: TILETUNE_DB, value: /var/lib/tiletune/tiletune.db}
            - {name: TILETUNE_TOKEN_FILE, value: /etc/tiletune/token}
            - {name: TMPDIR, value: /scratch}
          ports:
            - {name: http, containerPort: 7433}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: database, mountPath: /var/lib/tiletune}
            - {name: token, mountPath: /etc/tiletune, readOnly: true}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - {name: database, persistentVolumeClaim: {claimName: tiletune}}
        - {name: token, secret: {secretName: tiletune-token}}
        - {name: scratch, emptyDir: {}}
