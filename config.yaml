# The Home Assistant app. The Supervisor builds an app from the directory that holds this file, and
# from nothing outside it, so the file has to stand beside the source.
name: Prompting
version: 0.3.0
slug: prompting
description: Gentle prompts for a person with memory problems, and alerts for their carers
arch: [aarch64, amd64]
homeassistant_api: true
# With `need`, the app would not start without a broker, and so could not say what is missing.
services: [mqtt:want]

ingress: true
ingress_port: 8750
panel_title: Prompting
panel_icon: mdi:hand-heart
watchdog: http://[HOST]:[PORT:8750]/health.check

# For the resident's tablet. Only the resident's link works there; all else needs ingress.
ports:
  8750/tcp: 8750
ports_description:
  8750/tcp: The resident's tablet. Clear it if there is none.

map:
  - type: app_config
    read_only: false
# A cold backup would stop the app for as long as its image is exported. A journal that is copied
# while it is being written may not open, so the backup also holds a snapshot of each.
backup: hot
backup_pre: python -m prompting.integrations.home_assistant.backup create /data
backup_post: python -m prompting.integrations.home_assistant.backup delete /data
backup_exclude: [backup-in-progress]
timeout: 30

# These two are what makes `prompting run` act as the app.
environment:
  PROMPTING_SUPERVISOR: http://supervisor
  PROMPTING_INGRESS_FROM: 172.30.32.2

# Only for a broker other than the Mosquitto broker app.
schema:
  broker: str?
  username: str?
  password: password?
