apiVersion: 1
providers:
  - {name: Trunkline, type: file, options: {path: /etc/grafana/dashboards}}
