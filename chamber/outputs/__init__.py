"""Sends copies of the record, and notices, to InfluxDB, MQTT, people and systemd."""
