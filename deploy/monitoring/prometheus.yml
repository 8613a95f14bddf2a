# Scrapes a server that has `listen = "127.0.0.1:8765"`. Put its read-only token beside this file:
#
#   (umask 077 && promptherd token --read-only >promptherd-token)
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: promptherd
    authorization: {credentials_file: promptherd-token}
    static_configs: [{targets: ["127.0.0.1:8765"]}]
