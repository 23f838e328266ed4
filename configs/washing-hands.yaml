# Washing hands, defined by its steps: it needs no model and no logs.
# Give each sensor its topic or preset (docs/home-file.md), then run `prompting check` on this file.
version: 1
name: hands
zone: Europe/London
mode: live # in a real home, begin with shadow, which records prompts without publishing them

policy:
  pause: 15s
  repeat_after: 30s
  alert_after: 3m

sensors:
  tap: {kind: water, room: bathroom}
  soap: {kind: vibration, room: bathroom}
  towel: {kind: vibration, room: bathroom}
  flush: {kind: vibration, room: bathroom}

activities:
  hands:
    name: washing your hands
    patience: 45s
    look_back: 1m
    rest: 3m
    steps:
      - id: flush
        name: flush the toilet
        evidence: flush
        optional: true
        starts: true # the tap has other uses, so only the flush or the soap starts the activity
      - id: water-on
        name: turn the tap on
        evidence: tap
        wording:
          hint: It is time to wash your hands.
          instruction: Please turn the tap on and wet your hands.
      - id: soap
        name: use the soap
        evidence: soap
        starts: true
        wording:
          hint: The soap is next to the tap.
          instruction: Please press the soap pump, and rub your hands together.
          # media: https://example.org/soap.mp4
      - id: water-off
        name: turn the tap off
        evidence: tap
        state: off
        patience: 90s
        wording:
          hint: Is the tap still running?
          instruction: When your hands are rinsed, please turn the tap off.
      - id: dry
        name: dry your hands
        evidence: towel
        after: soap
        counts_after: water-on
        wording:
          hint: Your towel is on the rail.
          instruction: Please dry your hands with the towel.

hazards:
  tap left running:
    sensor: tap
    after: 10m
