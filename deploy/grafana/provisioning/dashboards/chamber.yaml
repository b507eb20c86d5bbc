apiVersion: 1
providers:
  - name: Chamber Companion
    folder: Chamber Companion
    type: file
    options:
      path: /etc/grafana/chamber-dashboards
