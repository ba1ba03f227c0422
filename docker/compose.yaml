# A Ray head, a worker, and MLflow on PostgreSQL, on one machine. docs/clusters.md has the commands.
name: alzray

x-node: &node
  image: alzray:cpu
  init: true
  shm_size: 4gb
  environment:
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to the output of ray get-auth-token --generate}
    MLFLOW_TRACKING_URI: http://mlflow:5000
    DATA: /data
  volumes:
    - ${DATA:?set it to the folder of your data}:/data:ro
    - home:/srv/alzray
    - runs:/srv/runs

services:
  head:
    <<: *node
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}   # once: two builds of one tag can collide
    command: ray start --head --block --port=6379 --num-cpus=0 --dashboard-host=0.0.0.0
    ports: ["127.0.0.1:8265:8265"]
    depends_on: [mlflow]
    healthcheck:
      test: wget -q --spider http://127.0.0.1:8265/api/gcs_healthz
      interval: 5s
      start_period: 60s

  worker:
    <<: *node
    pull_policy: never
    command: ray start --block --address=head:6379
    depends_on: {head: {condition: service_healthy}}

  mlflow:
    image: alzray:cpu
    pull_policy: never
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2 --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
      --backend-store-uri postgresql+psycopg2://mlflow@postgres/mlflow --artifacts-destination /srv/artifacts
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose one}
    ports: ["127.0.0.1:5000:5000"]
    volumes: [artifacts:/srv/artifacts]
    depends_on: {postgres: {condition: service_healthy}}

  postgres:
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U mlflow
      interval: 2s
      start_period: 30s

volumes: {home: {}, runs: {}, artifacts: {}, database: {}}
