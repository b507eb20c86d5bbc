"""Copies and notices sent elsewhere: InfluxDB, MQTT, people and systemd."""
