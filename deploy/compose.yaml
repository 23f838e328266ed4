# Prompting with its own Mosquitto, for a home with no Home Assistant. See docs/install.md.
name: prompting

services:
  prompting:
    build: ..
    user: prompting
    init: true
    restart: unless-stopped
    depends_on: [mosquitto]
    ports: ["8750:8750"]
    # The set-up link in the log uses this host name.
    hostname: ${PROMPTING_HOST:-localhost}
    environment:
      PROMPTING_BROKER: mqtt://mosquitto:1883
      PROMPTING_USERNAME: home
      PROMPTING_PASSWORD: ${MQTT_PASSWORD:?choose a password for the broker, as docs/install.md says}
    volumes:
      - config:/config
      - data:/data

  mosquitto:
    image: eclipse-mosquitto:2
    restart: unless-stopped
    ports: ["1883:1883"]
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD}
    command:
      - sh
      - -ec
      - |
        rm -f /tmp/passwords
        mosquitto_passwd -c -b /tmp/passwords home "$$MQTT_PASSWORD"
        chown mosquitto /tmp/passwords /mosquitto/data
        printf '%s\n' 'listener 1883' 'password_file /tmp/passwords' 'persistence true' \
          'persistence_location /mosquitto/data/' 'max_queued_messages 100000' \
          'upgrade_outgoing_qos true' > /tmp/mosquitto.conf
        exec mosquitto -c /tmp/mosquitto.conf
    volumes:
      - broker:/mosquitto/data

volumes:
  config:
  data:
  broker:
