"""A physical dew-point chamber, and the Modbus and MQTT faces that it shows a daemon."""
