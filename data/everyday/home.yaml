# The flat of the simulated resident. `prompting train annotated.txt` learns when its meals are due.
version: 1
name: everyday
zone: Europe/London
mode: live # in a real home, begin with shadow: it records what it would say, and says nothing

sensors:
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
  night: 22:15-07:45

activities:
  breakfast:
    start: learned
    wording: Good morning. How about some breakfast?
  dinner: {start: learned}
