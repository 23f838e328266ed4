# The five tasks of the WSU CASAS "ADL normal" and "ADL error" sets (Cook and Schmitter-Edgecombe
# 2009), written from their descriptions. Replay it with --told: each file is one task.
# The sets' READMEs swap the analogue sensors: AD1-A is the burner, AD1-B and AD1-C are water.
version: 1
name: casas-adl
study: true

policy:
  pause: 10s

sensors:
  # The burner's sensor holds about 3.0 on a simmer, and falls to about 2.9 or less once it is off.
  # The threshold lies midway. Both levels were read from these same files.
  AD1-A: {kind: burner, room: kitchen, name: burner, above: 2.95}
  # The water sensors report only while water flows: no reading shows a tap being closed.
  AD1-B: {kind: water, room: kitchen, name: tap, sends_off: false}
  AD1-C: {kind: water, room: kitchen, name: tap, sends_off: false}
  D01: {kind: door, room: kitchen, name: cabinet}
  I01: {kind: item, room: kitchen, name: oatmeal}
  I02: {kind: item, room: kitchen, name: raisins}
  I03: {kind: item, room: kitchen, name: brown sugar}
  I04: {kind: item, room: kitchen, name: bowl}
  I05: {kind: item, room: kitchen, name: measuring spoon}
  I06: {kind: item, room: kitchen, name: medicine container}
  I07: {kind: item, room: kitchen, name: pot}
  I08: {kind: item, room: dining room, name: phone book}
  asterisk: {kind: other, room: dining room, name: phone, map: {start: on, end: off}}
  M01: {kind: motion, room: living room}
  M02: {kind: motion, room: living room}
  M03: {kind: motion, room: living room}
  M04: {kind: motion, room: living room}
  M05: {kind: motion, room: living room}
  M06: {kind: motion, room: living room}
  M07: {kind: motion, room: living room}
  M08: {kind: motion, room: living room}
  M09: {kind: motion, room: dining room}
  M10: {kind: motion, room: dining room}
  M11: {kind: motion, room: living room}
  M12: {kind: motion, room: dining room}
  M13: {kind: motion, room: dining room}
  M14: {kind: motion, room: dining room}
  M15: {kind: motion, room: dining room}
  M16: {kind: motion, room: kitchen}
  M17: {kind: motion, room: kitchen}
  M18: {kind: motion, room: kitchen}
  M19: {kind: motion, room: kitchen}
  M20: {kind: motion, room: kitchen}
  M21: {kind: motion, room: hall}
  M22: {kind: motion, room: hall}
  M23: {kind: motion, room: hall}
  M24: {kind: motion, room: hall}
  M25: {kind: motion, room: hall}
  M26: {kind: motion, room: hall}

activities:
  1:
    name: making a phone call
    <<: &told {recognise: false, order: any, patience: 15m}
    steps:
      - {id: phone-book, name: look up the number, evidence: I08, optional: true}
      - {id: call, name: dial the number, evidence: asterisk}
  2:
    name: washing your hands
    <<: *told
    steps:
      - {id: water, name: run the water, evidence: [AD1-B, AD1-C]}
  3:
    name: cooking oatmeal
    <<: *told
    steps:
      - {id: supplies, name: get the supplies, evidence: [D01, I01, I02, I03, I04, I05, I07]}
      - {id: burner-on, name: heat the pot, evidence: AD1-A, hazard: true}
      - {id: burner-off, name: turn the burner off, evidence: AD1-A, state: off, hazard: true}
  4:
    name: eating, with medicine
    <<: *told
    steps:
      - {id: medicine, name: bring the medicine container, evidence: I06, medicine: true}
  5:
    name: washing the dishes
    <<: *told
    steps:
      - {id: water, name: wash the dishes with water, evidence: [AD1-B, AD1-C]}
