# prometheus --config.file examples/prometheus/prometheus.yml --web.listen-address 127.0.0.1:9090
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: fedseal
    static_configs:
      - targets:
          - 127.0.0.1:8000 # fedseal serve
          - 127.0.0.1:9400 # fedseal node --metrics-port 9400
    # For a server with FEDSEAL_SERVE_TOKEN:
    # authorization: {credentials_file: token.txt}
