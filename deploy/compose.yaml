# Three ZooKeepers and three brokers on one machine: docker compose -f deploy/compose.yaml up
#
# From that machine, the brokers are 127.0.0.1:9092 to 9094, and their status pages 127.0.0.1:8081
# to 8083. From other containers they are broker-1:19092, and so on. Nothing is authenticated.

x-zookeeper: &zookeeper
  image: zookeeper:3.9
  restart: unless-stopped

x-ensemble: &ensemble
  ZOO_SERVERS: >-
    server.1=zookeeper-1:2888:3888;2181
    server.2=zookeeper-2:2888:3888;2181
    server.3=zookeeper-3:2888:3888;2181
  ZOO_ADMINSERVER_ENABLED: "false"
  ZOO_AUTOPURGE_PURGEINTERVAL: "1"

x-broker: &broker
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 1m
  read_only: true
  cap_drop: [ALL]
  depends_on: [zookeeper-1, zookeeper-2, zookeeper-3]
  healthcheck:
    test: [CMD, rookery, topics, list, --bootstrap-server, "127.0.0.1:19092", --timeout, "3000"]
    interval: 10s

x-settings: &settings
  KAFKA_ZOOKEEPER_CONNECT: zookeeper-1:2181,zookeeper-2:2181,zookeeper-3:2181
  KAFKA_ZOOKEEPER_CONNECTION_TIMEOUT_MS: "120000"
  KAFKA_LISTENERS: INTERNAL://:19092,EXTERNAL://:9092
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,EXTERNAL:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
  KAFKA_HTTP_LISTENER: 0.0.0.0:8080
  KAFKA_NUM_PARTITIONS: "3"
  KAFKA_DEFAULT_REPLICATION_FACTOR: "3"
  KAFKA_MIN_INSYNC_REPLICAS: "2"

services:
  zookeeper-1:
    <<: *zookeeper
    environment:
      <<: *ensemble
      ZOO_MY_ID: "1"
    ports: ["127.0.0.1:2181:2181"] # For a ZooKeeper browser.
    volumes: ["zookeeper-1:/data", "zookeeper-1-log:/datalog"]

  zookeeper-2:
    <<: *zookeeper
    environment:
      <<: *ensemble
      ZOO_MY_ID: "2"
    volumes: ["zookeeper-2:/data", "zookeeper-2-log:/datalog"]

  zookeeper-3:
    <<: *zookeeper
    environment:
      <<: *ensemble
      ZOO_MY_ID: "3"
    volumes: ["zookeeper-3:/data", "zookeeper-3-log:/datalog"]

  broker-1:
    <<: *broker
    environment:
      <<: *settings
      KAFKA_BROKER_ID: "1"
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://broker-1:19092,EXTERNAL://127.0.0.1:9092
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:8081:8080"]
    volumes: ["broker-1:/var/lib/rookery"]

  broker-2:
    <<: *broker
    environment:
      <<: *settings
      KAFKA_BROKER_ID: "2"
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://broker-2:19092,EXTERNAL://127.0.0.1:9093
    ports: ["127.0.0.1:9093:9092", "127.0.0.1:8082:8080"]
    volumes: ["broker-2:/var/lib/rookery"]

  broker-3:
    <<: *broker
    environment:
      <<: *settings
      KAFKA_BROKER_ID: "3"
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://broker-3:19092,EXTERNAL://127.0.0.1:9094
    ports: ["127.0.0.1:9094:9092", "127.0.0.1:8083:8080"]
    volumes: ["broker-3:/var/lib/rookery"]

volumes:
  zookeeper-1:
  zookeeper-1-log:
  zookeeper-2:
  zookeeper-2-log:
  zookeeper-3:
  zookeeper-3-log:
  broker-1:
  broker-2:
  broker-3:
