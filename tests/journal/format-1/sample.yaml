# The home of sample.sqlite, a journal that the first release wrote. It heard the simulated
# data/logs/p01.txt with `--clock events`, then the burner came on, and it was killed.
name: sample
zone: UTC
mode: live
policy: {quiet: none}
sensors:
  M001: {kind: motion, room: kitchen}
  M002: {kind: motion, room: kitchen}
  D001: {kind: door, room: kitchen}
  D002: {kind: door, room: kitchen}
  D003: {kind: door, room: kitchen}
  I001: {kind: item, room: kitchen}
  B001: {kind: burner, room: kitchen}
activities:
  tea:
    patience: 5s
    steps:
      - {id: kettle, evidence: I001}
      - {id: cup, evidence: D001}
      - {id: milk, evidence: D002}
medicine:
  morning: {sensor: D003, window: "09:00-11:00"}
  early: {sensor: D003, window: "05:00-05:30"}
