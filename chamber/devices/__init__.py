"""Reading and writing real devices over Modbus and MQTT."""
