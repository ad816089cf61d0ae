# Scrapes Trunkline's three programs. List each process under its job's targets, and put a token
# with the monapp role in a file named trunkline-token, in the same folder as this file.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: trunkline
    authorization:
      credentials_file: trunkline-token
    static_configs:
      - targets: ["127.0.0.1:8080"]

  - job_name: trunkline-agent
    static_configs:
      - targets: ["127.0.0.1:8081"]

  - job_name: trunkline-monapp
    authorization:
      credentials_file: trunkline-token
    static_configs:
      - targets: ["127.0.0.1:8082"]
