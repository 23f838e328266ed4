# Making a cup of tea, defined by its steps: it needs no model and no logs.
# Give each sensor its topic or preset (docs/home-file.md), then run `prompting check` on this file.
version: 1
name: tea
zone: Europe/London
mode: live # in a real home, begin with shadow, which records prompts without publishing them

sensors:
  tea_caddy: {kind: door, room: kitchen}
  kettle: {kind: power, room: kitchen, above: 100} # watts, from a smart plug
  mug_cupboard: {kind: door, room: kitchen}
  kettle_tilt: {kind: vibration, room: kitchen}
  fridge: {kind: door, room: kitchen}
  hob: {kind: burner, room: kitchen, above: 50}
  kitchen_motion: {kind: motion, room: kitchen}

activities:
  tea:
    name: making tea
    order: any # people make tea in many orders; only pouring has to wait for the kettle
    patience: 2m
    look_back: 10m
    steps:
      - id: boil
        name: switch the kettle on
        evidence: kettle
        wording:
          hint: Is the kettle on for your tea?
          instruction: Please check that there is water in the kettle, then switch it on.
      - id: teabag
        name: get a tea bag
        evidence: tea_caddy
        starts: true # the kettle and the cupboard have other uses; only the caddy indicates tea
      - id: mug
        name: get a mug
        evidence: mug_cupboard
        optional: true # there may be one on the draining board
      - id: boiled
        name: wait for the kettle
        evidence: kettle
        state: off
        patience: 6m
        hazard: true # a kettle that does not stop gets a neutral check
      - id: pour
        name: pour the water
        evidence: kettle_tilt
        counts_after: boiled # the kettle is also lifted to fill it
        patience: 3m
        wording:
          hint: The kettle has boiled. Your tea is nearly ready.
          instruction: Please pour the water from the kettle into your mug, slowly.
      - id: milk
        name: add milk
        evidence: fridge
        optional: true

hazards:
  hob unattended:
    sensor: hob
    after: 15m
    attended_by: kitchen_motion
  hob at night:
    sensor: hob
    after: 2m
    between: 23:00-06:00
