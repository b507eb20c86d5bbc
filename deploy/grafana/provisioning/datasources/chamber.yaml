# Grafana fills in the variables from its own environment.
apiVersion: 1
datasources:
  - name: Chamber Companion
    uid: chamber-influxdb
    type: influxdb
    access: proxy
    url: $INFLUXDB_URL
    user: $INFLUXDB_READ_USER
    jsonData:
      dbName: $INFLUXDB_DATABASE
      httpMode: GET
      timeInterval: 1m
    secureJsonData:
      password: $INFLUXDB_READ_PASSWORD
