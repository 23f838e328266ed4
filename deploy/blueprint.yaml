blueprint:
  name: "Prompting: speak prompts and call the carer"
  description: >-
    Speaks a home's prompts. Tells the carer of each alert, and when the prompting daemon has
    stopped watching the home.
  domain: automation
  homeassistant:
    min_version: 2024.11.0  # the first to discover the device whose sensors are needed below
  input:
    home:
      name: Home
      description: The name in the home file.
      default: home
      selector:
        text:
    voice:
      name: Voice
      selector:
        entity:
          filter: {domain: tts}
    speakers:
      name: Speakers
      description: >-
        Where the resident hears prompts: those in the area that the resident is in, or else all of
        them. Alerts are never spoken.
      selector:
        entity:
          multiple: true
          filter: {domain: media_player}
    phones:
      name: Phones
      description: >-
        The carers' phones. An urgent alert sounds even on a silenced phone, and each alert has a
        button that acknowledges it.
      default: []
      selector:
        device:
          multiple: true
          filter: {integration: mobile_app}
    carers:
      name: Other places for alerts
      description: Anything else that takes a message, such as a chat.
      default: []
      selector:
        entity:
          multiple: true
          filter: {domain: notify}
    running:
      name: Running sensor
      description: >-
        The Running sensor of this home's Prompting device. It also shows when Home Assistant has
        lost the broker, which no MQTT message could say.
      selector:
        entity:
          filter: {integration: mqtt, domain: binary_sensor, device_class: connectivity}
    open_alerts:
      name: Open alerts sensor
      description: The Open alerts sensor of the same device.
      selector:
        entity:
          filter: {integration: mqtt, domain: sensor}
    grace:
      name: Wait before reporting an outage
      description: Long enough for a restart to pass unreported.
      default: {minutes: 2}
      selector:
        duration:
    wording:
      name: Wording
      description: Alerts come in the home's language. These three texts are the automation's own.
      collapsed: true
      input:
        button_label:
          name: The button of an alert
          default: I have seen this
          selector:
            text:
        offline_text:
          name: When the daemon is gone
          default: prompting is offline. No prompts or alerts will come until it is back.
          selector:
            text:
        missed_text:
          name: When alerts may have been missed
          description: The number of open alerts follows it.
          default: >-
            Home Assistant was out of contact, and may have missed alerts.
            Please look at those still open:
          selector:
            text:

# In parallel, so that a slow or broken speaker never delays an alert.
mode: parallel
max: 1000

trigger_variables:
  home: !input home
  running: !input running
  open_alerts: !input open_alerts

variables:
  speakers: !input speakers
  phones: !input phones
  carers: !input carers
  button_label: !input button_label
  offline_text: !input offline_text
  missed_text: !input missed_text

triggers:
  - trigger: mqtt
    id: prompt
    topic: "prompting/{{ home }}/prompt"
    qos: 1
  - trigger: mqtt
    id: alert
    topic: "prompting/{{ home }}/alert"
    qos: 1
  - trigger: template
    id: offline
    value_template: "{{ not is_state(running, 'on') }}"
    for: !input grace
  - trigger: state
    id: reconnected
    entity_id: !input running
    from: [unavailable, unknown]
    to: "on"
  - trigger: homeassistant
    id: start
    event: start
  - trigger: event
    id: pressed
    event_type: mobile_app_notification_action
  - trigger: event
    id: notify
    event_type: prompting_notify

actions:
  - choose:
      - conditions:
          - condition: trigger
            id: prompt
          # A prompt that arrives after its expiry would only confuse.
          - "{{ now() < as_datetime(trigger.payload_json.expires) }}"
        sequence:
          - action: tts.speak
            target:
              entity_id: !input voice
            data:
              # One player without PLAY_MEDIA (512) would fail the action for all of them.
              media_player_entity_id: >-
                {% set room = (trigger.payload_json.get('room') or '') | slugify %}
                {% set players = namespace(usable=[], local=[]) %}
                {% for speaker in ([speakers] if speakers is string else speakers)
                   if has_value(speaker)
                   and state_attr(speaker, 'supported_features') | int(512) | bitwise_and(512)
                   and not state_attr(speaker, 'is_volume_muted')
                   and state_attr(speaker, 'volume_level') != 0 %}
                  {% set players.usable = players.usable + [speaker] %}
                  {% if room and (area_name(speaker) or '') | slugify == room %}
                    {% set players.local = players.local + [speaker] %}
                  {% endif %}
                {% endfor %}
                {{ players.local or players.usable }}
              message: "{{ trigger.payload_json.text }}"
      - conditions:
          - condition: trigger
            id: alert
        sequence:
          - variables:
              text: "{{ home }}: {{ trigger.payload_json.text }}"
              alert: "{{ trigger.payload_json.id }}"
              # A latched alert is over and still urgent, so it stays loud.
              urgent: "{{ trigger.payload_json.get('urgent', false) }}"
              # A repeat that is not urgent, or the end of a technical fault.
              silent: >-
                {% set payload = trigger.payload_json %}
                {{ not payload.get('urgent') and payload.get('repeat', 0) > 0
                   and (not payload.get('over')
                        or payload.get('kind') in ['gap', 'sensor', 'clock', 'battery']) }}
          # One run for each carer, so that one failure does not block the others.
          - &notify_all
            repeat:
              for_each: >-
                {% set result = namespace(targets=[phones] if phones is string else phones) %}
                {% for carer in ([carers] if carers is string else carers) %}
                  {% set is_phone = carer in integration_entities('mobile_app') %}
                  {% set result.targets = result.targets + [device_id(carer) if is_phone else carer] %}
                {% endfor %}
                {{ result.targets | unique | list }}
              sequence:
                - event: prompting_notify
                  event_data:
                    automation: "{{ this.entity_id }}"
                    target: "{{ repeat.item }}"
                    text: "{{ text }}"
                    alert: "{{ alert }}"
                    urgent: "{{ urgent }}"
                    silent: "{{ silent }}"
      - conditions:
          - condition: trigger
            id: notify
          - "{{ trigger.event.data.automation == this.entity_id }}"
        sequence:
          - variables:
              request: "{{ trigger.event.data }}"
          - if: "{{ '.' in request.target }}"
            then:
              # These targets cannot be silent, so they get no repeat that is not urgent.
              - condition: template
                value_template: >-
                  {{ not (request.silent and request.text is search(
                     'Not yet seen|Noch nicht gesehen|Aún sin ver|Pas encore vu')) }}
              - action: notify.send_message
                target:
                  entity_id: "{{ request.target }}"
                data:
                  message: "{{ request.text }}"
            else:
              - action: "notify.mobile_app_{{ device_attr(request.target, 'name') | slugify }}"
                data:
                  message: "{{ request.text }}"
                  # `push` is for iOS, and the other keys are for Android. With the tag, a repeat
                  # replaces the previous push.
                  data: >-
                    {% set sound = {'name': 'default', 'critical': 1, 'volume': 1.0} %}
                    {% set loud = {'ttl': 0, 'priority': 'high', 'channel': 'alarm_stream',
                                   'push': {'sound': sound}} %}
                    {% set action = 'PROMPTING_SEEN ' ~ home ~ ' ' ~ request.alert %}
                    {% set button = {'actions': [{'action': action, 'title': button_label}],
                                     'tag': home ~ ' ' ~ (request.alert | string).split('.')[0]} %}
                    {% set quiet = {'channel': 'Prompting updates', 'importance': 'low',
                                    'push': {'sound': 'none', 'interruption-level': 'passive'}} %}
                    {{ dict(loud if request.urgent else quiet if request.silent else {},
                            **(button if request.alert else {})) }}
      - conditions:
          - condition: trigger
            id: pressed
          - "{{ (trigger.event.data.action | string).split()[:-1] == ['PROMPTING_SEEN', home | string] }}"
        sequence:
          - action: mqtt.publish
            data:
              topic: "prompting/{{ home }}/ack"
              qos: 1
              payload: "{{ trigger.event.data.action.split()[-1] }}"
      - conditions:
          - condition: trigger
            id: [offline, reconnected, start]
        sequence:
          # A daemon that was already down when Home Assistant started changes no state.
          - if:
              - condition: trigger
                id: start
            then:
              - wait_template: "{{ is_state(running, 'on') }}"
                timeout: !input grace
          - delay: {seconds: 2}  # for the device's other entities to catch up
          - variables:
              alert: ""
              urgent: false
              silent: false
              # The broker queues nothing for Home Assistant while it is disconnected.
              text: >-
                {% if trigger.id != 'reconnected' and not is_state(running, 'on') -%}
                {{ home }}: {{ offline_text }}
                {%- elif trigger.id != 'offline' and states(open_alerts) | int(0) > 0 -%}
                {{ home }}: {{ missed_text }} {{ states(open_alerts) }}.
                {%- endif %}
          - condition: template
            value_template: "{{ text != '' }}"
          - *notify_all
