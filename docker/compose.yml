# Runs the three-zone layout on one machine. Start it with ./up, which also creates the secrets.
name: trunkline

x-program: &program
  image: trunkline
  pull_policy: never
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *program
  command: [trunkline, serve]
  environment:
    TRUNKLINE_LISTEN: 0.0.0.0:8080
    TRUNKLINE_DATABASE_URL_FILE: /run/secrets/database-url
    # Postgres has no certificate here. It runs on this machine, in a network that only the servers
    # and Redis share with it.
    PGSSLMODE: disable
    TRUNKLINE_REDIS_URL_FILE: /run/secrets/redis-url
    TRUNKLINE_SECRET_KEY_FILE: /run/secrets/secret-key
  secrets: [database-url, redis-url, secret-key]
  networks: [default, state]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]
    interval: 5s
    start_period: 1m
  stop_grace_period: 30s

x-devices: &devices
  TRUNKLINE_API: http://server-a:8080,http://server-b:8080,http://server-c:8080
  # The containers' network does not leave this machine. If you spread the services over several
  # machines, use https:// and remove this setting.
  TRUNKLINE_ALLOW_PLAIN_HTTP: "true"
  TRUNKLINE_TOKEN_FILE: /run/secrets/token
  TRUNKLINE_SSH_KEY: /run/secrets/ssh-key
  TRUNKLINE_KNOWN_HOSTS: /run/secrets/known-hosts
  TRUNKLINE_SIM_DIR: /var/lib/trunkline

x-agent: &agent
  <<: *program
  environment: {<<: *devices, TRUNKLINE_AGENT_LISTEN: "0.0.0.0:8081"}
  secrets: [{source: agent-token, target: token}, {source: agent-ssh-key, target: ssh-key}, known-hosts]
  volumes: ["simulated-devices:/var/lib/trunkline"]
  # An agent finishes its current deploy before it stops.
  stop_grace_period: 10m

x-monapp: &monapp
  <<: *program
  environment: {<<: *devices, TRUNKLINE_MONAPP_LISTEN: "0.0.0.0:8082"}
  secrets: [{source: monapp-token, target: token}, {source: monapp-ssh-key, target: ssh-key}, known-hosts]
  volumes: ["simulated-devices:/var/lib/trunkline"]

services:
  server-a: {<<: *server, ports: ["127.0.0.1:8080:8080"], build: {context: .., dockerfile: docker/Dockerfile}}
  server-b: {<<: *server, ports: ["127.0.0.1:8180:8080"]}
  server-c: {<<: *server, ports: ["127.0.0.1:8280:8080"]}
  agent-a: {<<: *agent, command: [trunkline-agent, run, --id, agent-a]}
  agent-b: {<<: *agent, command: [trunkline-agent, run, --id, agent-b]}
  agent-c: {<<: *agent, command: [trunkline-agent, run, --id, agent-c]}
  monapp-a: {<<: *monapp, command: [trunkline-monapp, run, --id, monapp-a], ports: ["127.0.0.1:8082:8082"]}
  monapp-b: {<<: *monapp, command: [trunkline-monapp, run, --id, monapp-b]}
  monapp-c: {<<: *monapp, command: [trunkline-monapp, run, --id, monapp-c]}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment: {POSTGRES_USER: trunkline, POSTGRES_PASSWORD_FILE: /run/secrets/postgres-password}
    secrets: [postgres-password]
    networks: [state]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=trunkline]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, /run/secrets/redis.conf]
    secrets: [redis.conf]
    networks: [state]

  prometheus:
    image: prom/prometheus
    restart: unless-stopped
    secrets: [{source: prometheus-token, target: token}]
    volumes:
      - ./compose-prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana
    restart: unless-stopped
    environment: {GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password}
    secrets: [grafana-password]
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/trunkline.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/trunkline.yml:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

networks:
  # Only the servers reach Postgres and Redis.
  state: {internal: true}

volumes: {postgres: {}, prometheus: {}, grafana: {}, simulated-devices: {}}

secrets:
  secret-key: {file: secrets/secret-key}
  postgres-password: {file: secrets/postgres-password}
  database-url: {file: secrets/database-url}
  redis.conf: {file: secrets/redis.conf}
  redis-url: {file: secrets/redis-url}
  agent-token: {file: secrets/agent-token}
  monapp-token: {file: secrets/monapp-token}
  prometheus-token: {file: secrets/prometheus-token}
  agent-ssh-key: {file: secrets/agent-ssh-key}
  monapp-ssh-key: {file: secrets/monapp-ssh-key}
  known-hosts: {file: secrets/known-hosts}
  grafana-password: {file: secrets/grafana-password}
