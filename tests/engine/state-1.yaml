# state-1.json is what release 0.1.0 saved for this home at 08:20 on 1 June 2026: the box had been
# opened at 07:50, the hob was on and alerted, tea had stalled with one prompt, and the hall's
# sensor was unavailable.
name: test
zone: Europe/London
mode: live
sensors: {box: {kind: door}, hob: {kind: burner}, caddy: , kettle: , hall: {kind: motion}}
activities:
  tea: {steps: [{id: bag, evidence: caddy}, {id: boil, evidence: kettle}]}
medicine:
  morning: {sensor: box, window: 08:00-09:00}
