# An ordinary day at home, from five motion sensors and two door sensors. docs/everyday.md has more.
# The times fit the simulated resident of data/everyday. For a real home, list its own sensors,
# remove everything below them, and let `prompting suggest` write the rest from ten days of history.
version: 1
name: everyday
zone: Europe/London
mode: live # in a real home, begin with shadow, which records prompts without publishing them

sensors:
  # Many cheap motion sensors never send OFF. Remove sends_off from those that do.
  hall_motion: {kind: motion, room: hall, sends_off: false}
  living_room_motion: {kind: motion, room: living room, sends_off: false}
  kitchen_motion: {kind: motion, room: kitchen, sends_off: false}
  bedroom_motion: {kind: motion, room: bedroom, sends_off: false}
  bathroom_motion: {kind: motion, room: bathroom, sends_off: false}
  front_door: {kind: door, room: hall}
  fridge: {kind: door, room: kitchen}

presence:
  outer_doors: [front_door]
  bedroom: bedroom
  night: 22:15-07:45 # from an early bedtime to a late rising

routines:
  breakfast:
    rooms: [kitchen]
    window: 06:30-08:45 # activity counts from 06:30, and the prompt is at 08:45
    takes: 10m # this much activity within an hour completes the routine
    meal: true
    wording: Good morning. How about some breakfast?
  lunch: {rooms: [kitchen], window: 11:15-13:30, takes: 10m, meal: true}
  dinner: {rooms: [kitchen], window: 16:45-19:00, takes: 15m, meal: true}

watch:
  not_up:
    by: 09:45
    message: Mum is usually up by now. # the alert begins with this, followed by the evidence
  no_movement:
    after: 2h30m
    at_night: 4h
    wording: Is everything all right? If so, give me a wave. # prompted ten minutes before the alert
  too_long:
    bathroom: {after: 1h30m}
  night_door:
    between: 23:00-05:30
    after: 5m # the carer is alerted unless indoor motion is detected by then
  not_back: {after: 6h}
