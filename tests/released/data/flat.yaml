# The home of the simulated scenario in generate.py. It has one rule of every kind.
version: 1
name: flat
zone: Europe/London
mode: live

sensors:
  hall: {kind: motion, room: hall, sends_off: false}
  lounge: {kind: motion, room: lounge, sends_off: false}
  bedroom: {kind: motion, room: bedroom, sends_off: false}
  bathroom: {kind: motion, room: bathroom, sends_off: false}
  kitchen: {kind: motion, room: kitchen}
  front_door: {kind: door, room: hall}
  fridge: {kind: door, room: kitchen}
  caddy: {kind: item, room: kitchen}
  cup: {kind: item, room: kitchen}
  kettle: {kind: power, room: kitchen}
  hob: {kind: burner, room: kitchen}
  smoke: {kind: smoke, room: hall}
  box: {kind: door, name: medicine box}
  cabinet: {kind: door}
  drops: {kind: item}

activities:
  tea:
    start: {window: 15:00-16:00, anytime: true}
    steps:
      - {id: cup, evidence: [caddy, cup], needs: all}
      - {id: boil, evidence: kettle, lasting: 20s, wording: Is the kettle on?}
      - id: milk
        evidence: fridge
        wording: {instruction: The milk is in the fridge., media: /local/milk.jpg}
  eye_drops:
    steps:
      - {id: cabinet, evidence: cabinet}
      - {id: drops, evidence: drops, medicine: true}

medicine:
  morning: {sensor: box, window: 08:00-09:00}
  evening: {sensor: box, window: 20:00-21:00}

hazards:
  hob: {sensor: hob, after: 20m, attended_by: kitchen, ignore_breaks: 1m}

presence: {outer_doors: front_door, bedroom: bedroom, night: 22:15-07:45}

routines:
  lunch: {rooms: kitchen, window: 11:30-13:30, takes: 5m, meal: true, adapt: true, alert_after_misses: 1}
  chores: {rooms: kitchen, window: 10:00-10:30, wait: 4h, takes: 8m, adapt: true, alert_after_misses: never}

watch:
  not_up: {by: 09:45, adapt: true}
  no_movement: {after: 2h30m, at_night: 9h, adapt: true}
  too_long:
    bathroom: {after: 1h}
  night_door: {between: 23:00-05:30}
  not_back: {after: 4h}

contacts:
  daughter: {url: {env: DAUGHTER_URL}}
  son: {url: {file: secrets/son}}
