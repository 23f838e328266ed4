# Every key that the released schema accepts, with a value other than its default where one exists.
# It is only ever loaded. The addresses and tokens are dummies.
version: 1
name: every-key
study: true
zone: Europe/Berlin
mode: visitor
support: high
language: nl
model: sample.model

phrases:
  hint: "De volgende stap is: {name}."
  instruction: "Doe nu dit: {name}."
  skipped: "Misschien is er nog een stap: {name}."
  start: "Het is misschien tijd voor: {name}."
  carry_on: Er is geen haast.
  check: Kijk even of alles veilig is.
  check_sensor: "Controleer dit: {name}."
  check_medicine: Controleer uw medicijnen.
  not_opened: Kijk in uw medicijndoos.
  meal: Het is misschien tijd om te eten.
  all_well: Is alles in orde?
  long_stay: U bent hier al een tijdje.
  night: Het is nog nacht.

prefixes: {zigbee2mqtt: z2m, statestream: states, discovery: discover, status: hub/status}

policy:
  pause: 45s
  per_hour: 4
  per_day: 12
  quiet: 21:30-06:30
  first_level: 2
  escalate: true
  repeat_after: 90s
  alert_after: 8m
  fading: true
  adapt: true
  expires: 20s

health: {faults: true, grace: 2m, silent_after: 2d, stuck_after: 6h}

sensors:
  hall: {kind: motion, room: hall, name: hall motion, sends_off: false, silent_after: 1d}
  bedroom: {kind: motion, room: bedroom, preset: statestream, device: binary_sensor.bed}
  bathroom: {kind: motion, room: bathroom, entity: binary_sensor.bath, stuck_after: 3h}
  front_door: {kind: door, preset: zigbee2mqtt, device: Front door}
  hob:
    kind: burner
    topic: tele/hob/SENSOR
    key: ENERGY.Power
    above: 40
    availability: tele/hob/LWT
    battery: tele/hob/battery
  kettle: {kind: power, map: {heating: true, resting: false}}
  caddy: {kind: item}
  tap: {kind: water}
  box: {kind: door}
  bed: {kind: vibration}
  lamp: {kind: light}
  bell: {kind: button}
  floor: {kind: leak}
  smoke: {kind: smoke}
  gas: {kind: gas}
  spare: {kind: other}

activities:
  tea:
    name: making tea
    prompt: false
    speak: always
    alert: false
    wording: {hint: "Tea?", instruction: Make some tea., media: /local/tea.jpg}
    start: {window: 15:00-16:00, days: [mon, fri], early: 1h, late: 30m, anytime: true}
    order: any
    patience: 3m
    skip_after: 25s
    recognise: false
    sure_after: 2
    look_back: 4m
    rest: 15m
    give_up: 40m
    steps:
      - {id: fill, name: fill the kettle, evidence: [tap, kettle], needs: all, lasting: 5s}
      - id: bag
        evidence: caddy
        starts: true
        after: fill
        counts_after: fill
        patience: 1m
        wording: {hint: "What next?", instruction: Take a tea bag., media: /local/bag.jpg}
      - {id: tap, evidence: tap, state: "off", hazard: true}
      - {id: tablets, optional: true, medicine: true, wording: Take your tablets.}
  ironing: {hazard: true, steps: [iron]}
  inhaler: {medicine: true, steps: [inhale]}

medicine:
  morning:
    name: morning tablets
    sensor: box
    window: 08:00-09:00
    days: [tue, sat]
    early: 2h
    late: 3h
    same_opening: 4m

hazards:
  hob:
    sensor: hob
    after: 25m
    attended_by: hall
    at_most: 90m
    between: 06:00-23:00
    ignore_breaks: 40s
    alert_after: 3m
    repeat: 7m
    again_after: 45m

presence: {outer_doors: front_door, bedroom: bedroom, night: 22:15-07:45}

routines:
  lunch:
    name: midday meal
    rooms: hall
    sensors: kettle
    window: 11:30-13:30
    takes: 8m
    wait: 1h
    days: [wed, sun]
    meal: true
    prompt: false
    wording: How about some lunch?
    alert_after_misses: 2
    adapt: true

watch:
  not_up: {alert: false, message: Usually up by now., by: 09:45, adapt: true}
  no_movement:
    {alert: false, message: Very still., ask: false, wording: Give me a wave., after: 2h, at_night: 8h, adapt: true}
  too_long:
    bathroom: {alert: false, message: A long bath., ask: false, wording: "All well?", after: 1h}
  night_door:
    {alert: false, message: The door., ask: false, wording: It is night., between: 23:30-05:30, after: 4m}
  not_back: {alert: false, message: Still out., after: 6h}

contacts:
  daughter: {url: "json://127.0.0.1:9/dummy", urgent_only: true, summary: false}
  son: {url: {file: secrets/son}}
  nephew: {url: {value: "json://127.0.0.1:9/nephew"}}
  neighbour: {phone: mobile_app_pixel}

alerts:
  urgent_next_after: 3m
  next_after: 2h
  quiet: 23:00-06:00
  summary: 19:30
  heartbeat: {url: {env: HEARTBEAT_URL}, every: 20m}

home_assistant:
  url: http://127.0.0.1:9
  token: {env: HOME_ASSISTANT_TOKEN}
  voice: tts.piper
  speakers: {media_player.hall: hall}
