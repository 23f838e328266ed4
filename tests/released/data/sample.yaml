# The flat of the simulated study. Steps have no evidence: a model learns to follow them.
version: 1
name: sample
study: true

sensors:
  M001: {kind: motion, room: kitchen, name: motion at the sink}
  M002: {kind: motion, room: kitchen, name: motion at the counter}
  M003: {kind: motion, room: kitchen, name: motion at the stove}
  M004: {kind: motion, room: dining room, name: motion at the table}
  M005: {kind: motion, room: hall, name: motion in the hall}
  M006: {kind: motion, room: living room, name: motion at the sofa}
  M007: {kind: motion, room: living room, name: motion at the window}
  M008: {kind: motion, room: bedroom, name: motion in the bedroom}
  D001: {kind: door, room: kitchen, name: cup cupboard}
  D002: {kind: door, room: kitchen, name: fridge}
  D003: {kind: door, room: kitchen, name: larder}
  D004: {kind: door, room: kitchen, name: pan drawer}
  D005: {kind: door, room: hall, name: hall cupboard}
  I001: {kind: item, room: kitchen, name: kettle}
  I002: {kind: item, room: kitchen, name: cup}
  I003: {kind: item, room: kitchen, name: tea caddy}
  I004: {kind: item, room: kitchen, name: soup bowl}
  I005: {kind: item, room: kitchen, name: pan}
  I006: {kind: item, room: hall, name: watering can}
  W001: {kind: water, room: kitchen, name: tap}
  B001: {kind: burner, room: kitchen, name: burner}

activities:
  tea:
    name: making tea
    steps:
      - {id: 1, name: fill the kettle, wording: Fill the kettle at the sink.}
      - {id: 2, name: get a cup, wording: The cups are in the cupboard over the counter.}
      - {id: 3, name: add a tea bag, wording: Put a tea bag from the caddy in your cup.}
      - {id: 4, name: add milk, wording: The milk is in the fridge.}
      - {id: 5, name: sit down with the tea, wording: Take your tea to the table.}
  soup:
    name: making soup
    steps:
      - {id: 1, name: get soup and a bowl, wording: The soup and the bowls are in the larder.}
      - {id: 2, name: get a pan, wording: The pan is in the drawer under the stove.}
      # A model can be wrong, so this step only ever gets a neutral check.
      - {id: 3, name: warm the soup, hazard: true}
      - {id: 4, name: sit down to eat, wording: Take your bowl to the table.}
      - {id: 5, name: rinse the pan, wording: Rinse the pan at the sink.}
  plants:
    name: watering the plants
    steps:
      - {id: 1, name: get the can, wording: The watering can is in the hall cupboard.}
      - {id: 2, name: fill the can, wording: Fill the can at the kitchen sink.}
      - {id: 3, name: water the plants, wording: The plants are by the living room window.}
      - {id: 4, name: put the can away, wording: The can goes back in the hall cupboard.}
