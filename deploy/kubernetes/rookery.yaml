# Three brokers, for Kubernetes 1.28 or later. Clients in the cluster start from rookery:9092.
# Nothing is authenticated. Build deploy/Dockerfile, push it to your registry, and name it below.
apiVersion: v1
kind: Service
metadata:
  name: rookery
spec:
  selector: {app.kubernetes.io/name: rookery}
  ports:
    - {name: kafka, port: 9092}
    - {name: http, port: 8080}
---
# A broker is ready once it has caught up, and needs a name that the others can reach before that.
apiVersion: v1
kind: Service
metadata:
  name: rookery-brokers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: rookery}
  ports:
    - {name: kafka, port: 9092}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rookery
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: rookery}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rookery
spec:
  serviceName: rookery-brokers
  replicas: 3
  ordinals: {start: 1}
  # After an outage a broker may need the others to become ready. Updates still go one by one.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: rookery}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rookery}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rookery}
      containers:
        - name: rookery
          image: registry.example.com/rookery:0.1.0
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: KAFKA_BROKER_ID
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - name: KAFKA_ADVERTISED_LISTENERS
              value: PLAINTEXT://$(POD).rookery-brokers.$(NAMESPACE).svc:9092
            - name: KAFKA_ZOOKEEPER_CONNECT
              value: zookeeper-1.zookeeper:2181,zookeeper-2.zookeeper:2181,zookeeper-3.zookeeper:2181
            - {name: KAFKA_ZOOKEEPER_CONNECTION_TIMEOUT_MS, value: "120000"}
            - {name: KAFKA_HTTP_LISTENER, value: "0.0.0.0:8080"}
            - {name: KAFKA_LOGGING_FORMAT, value: json}
            - {name: KAFKA_NUM_PARTITIONS, value: "3"}
            - {name: KAFKA_DEFAULT_REPLICATION_FACTOR, value: "3"}
            - {name: KAFKA_MIN_INSYNC_REPLICAS, value: "2"}
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: http}
            timeoutSeconds: 5
            periodSeconds: 5
          # No limit on memory: the page cache counts against one, and reads are served from it.
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/rookery}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
