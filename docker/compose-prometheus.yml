# This is prometheus.yml, adapted to scrape the services of compose.yml.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: trunkline
    authorization: {credentials_file: /run/secrets/token}
    static_configs:
      - targets: ["server-a:8080", "server-b:8080", "server-c:8080"]

  - job_name: trunkline-agent
    static_configs:
      - targets: ["agent-a:8081", "agent-b:8081", "agent-c:8081"]

  - job_name: trunkline-monapp
    authorization: {credentials_file: /run/secrets/token}
    static_configs:
      - targets: ["monapp-a:8082", "monapp-b:8082", "monapp-c:8082"]
