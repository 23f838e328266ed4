# The apartment of the WSU CASAS cognitive assessment study (Cook, Crandall, Thomas and
# Krishnan 2013). Rooms and sensor names are model-labelled, from the study's floor plan and from
# which sensors fire together. The wording is ours, not that of the study's cues.
#
# Sensors that are not listed are ignored. That excludes the experimenter: the switches (E...),
# everything upstairs, and M052 and MA207, which fire at one rate wherever the participant is.
version: 1
name: casas
study: true

sensors:
  M001: {kind: motion, room: living room, name: the way to the hall}
  M002: {kind: motion, room: living room, name: the television}
  M003: {kind: motion, room: living room, name: the television}
  M004: {kind: motion, room: living room, name: the living room window}
  M005: {kind: motion, room: living room, name: the living room window}
  M006: {kind: motion, room: living room, name: the couch}
  M007: {kind: motion, room: living room, name: the couch}
  M008: {kind: motion, room: living room, name: the middle of the living room}
  M009: {kind: motion, room: dining room, name: the near side of the dining room}
  M010: {kind: motion, room: dining room, name: the near side of the dining room}
  M011: {kind: motion, room: dining room, name: the back door}
  M012: {kind: motion, room: dining room, name: the back door}
  M013: {kind: motion, room: dining room, name: the dining table}
  M014: {kind: motion, room: dining room, name: the dining table}
  M015: {kind: motion, room: kitchen, name: the kitchen doorway}
  M016: {kind: motion, room: kitchen, name: the first cupboard}
  M017: {kind: motion, room: kitchen, name: the stove}
  M018: {kind: motion, room: kitchen, name: the sink}
  M051: {kind: motion, room: kitchen, name: the far end of the kitchen}
  M019: {kind: motion, room: hall, name: the back of the hall}
  M020: {kind: motion, room: hall, name: the back of the hall}
  M021: {kind: motion, room: hall, name: the hall}
  M022: {kind: motion, room: hall, name: the hall closet}
  M023: {kind: motion, room: hall, name: the hall closet}
  M024: {kind: motion, room: entry, name: the front door}
  M025: {kind: motion, room: entry, name: the front door}
  M026: {kind: motion, room: entry, name: the front door}
  MA201: {kind: other, room: living room, name: living room area motion}
  MA202: {kind: other, room: kitchen, name: kitchen area motion}
  MA203: {kind: other, room: hall, name: hall area motion}
  D001: {kind: door, room: entry, name: front door}
  D002: {kind: door, room: dining room, name: back door}
  D007: {kind: door, room: kitchen, name: kitchen cupboard}
  D014: {kind: door, room: kitchen, name: kitchen cupboard}
  D015: {kind: door, room: kitchen, name: kitchen cupboard}
  D016: {kind: door, room: kitchen, name: kitchen cupboard}
  D008: {kind: door, room: kitchen, name: kitchen appliance door}
  D009: {kind: door, room: kitchen, name: kitchen appliance door}
  D010: {kind: door, room: kitchen, name: kitchen appliance door}
  D011: {kind: door, room: kitchen, name: supply closet}
  D012: {kind: door, room: hall, name: hall closet}
  D017: {kind: door, room: hall, name: hall closet}
  D013: {kind: door, room: living room, name: living room cabinet}
  I001: {kind: item, room: kitchen, name: cupboard item}
  I002: {kind: item, room: kitchen, name: cupboard item}
  I006: {kind: item, room: kitchen, name: cupboard item}
  I010: {kind: item, room: kitchen, name: cupboard item}
  SS001: {kind: vibration, room: kitchen, name: kitchen object}
  SS002: {kind: vibration, room: kitchen, name: kitchen object}
  SS003: {kind: vibration, room: kitchen, name: kitchen object}
  SS004: {kind: vibration, room: kitchen, name: kitchen object}
  SS010: {kind: vibration}
  SS011: {kind: vibration}
  A001: {kind: burner, room: kitchen, name: burner, above: 2.95}
  A002: {kind: water, room: kitchen, name: tap, above: 0.07}
  A003: {kind: water, room: kitchen, name: tap, above: 0.07}
  P001: {kind: power, name: power meter, above: 2200}

activities:
  # Tasks 1 to 8 were never cued, so they have no prompt labels. They are only recognised.
  1:
    name: sweeping and dusting
    prompt: false
    steps:
      - {id: 1, name: get the broom}
      - {id: 2, name: get the duster}
      - {id: 3, name: get the dustpan}
      - {id: 4, name: sweep the kitchen}
      - {id: 5, name: use the dustpan}
      - {id: 6, name: dust the living room}
      - {id: 7, name: dust the dining room}
      - {id: 8, name: put the broom back}
      - {id: 9, name: put the duster back}
      - {id: 10, name: put the dustpan back}
  2:
    name: filling the pill dispenser
    prompt: false
    medicine: true
    steps:
      - {id: 1, name: get the materials}
      - {id: 2, name: read the directions}
      - {id: 3, name: fill the dispenser}
  3:
    name: writing a birthday card
    prompt: false
    steps:
      - {id: 1, name: sit at the table}
      - {id: 2, name: get a card}
      - {id: 3, name: write a wish}
      - {id: 4, name: get a check}
      - {id: 5, name: write the check}
      - {id: 6, name: fill the envelope}
      - {id: 7, name: address the envelope}
      - {id: 8, name: put it in the organiser}
  4:
    name: watching a DVD
    prompt: false
    steps:
      - {id: 1, name: go to the living room}
      - {id: 2, name: pick the DVD}
      - {id: 3, name: read the directions}
      - {id: 4, name: turn the television on}
      - {id: 5, name: pick the channel}
      - {id: 6, name: watch}
      - {id: 7, name: turn the television off}
      - {id: 8, name: put the DVD back}
  5:
    name: watering the plants
    prompt: false
    steps:
      - {id: 1, name: get the can}
      - {id: 2, name: fill the can}
      - {id: 3, name: water the windowsill plants}
      - {id: 4, name: water the coffee-table plants}
      - {id: 5, name: empty the can}
      - {id: 6, name: put the can back}
  6:
    name: answering the phone
    prompt: false
    steps:
      - {id: 1, name: pick up the phone}
      - {id: 2, name: answer the questions}
      - {id: 3, name: sit down}
      - {id: 4, name: stand up}
      - {id: 5, name: walk about}
      - {id: 6, name: hang up}
  7:
    name: making a cup of soup
    prompt: false
    steps:
      - {id: 1, name: get the materials}
      - {id: 2, name: fill the cup}
      - {id: 3, name: heat the water}
      - {id: 4, name: pour it on the noodles}
      - {id: 5, name: get the pitcher}
      - {id: 6, name: pour a glass}
      - {id: 7, name: put the pitcher back}
      - {id: 8, name: wait}
      - {id: 9, name: bring it to the table}
  8:
    name: picking an outfit
    prompt: false
    steps:
      - {id: 1, name: go to the closet}
      - {id: 2, name: choose an outfit}
      - {id: 3, name: lay it on the couch}
  9:
    name: changing the light bulb
    steps:
      - {id: 1, name: check the wattage, wording: You could look at the wattage on the old bulb.}
      - {id: 2, name: go to the kitchen, wording: The new bulbs are in the kitchen.}
      - {id: 3, name: get the bulbs, wording: Look in the kitchen for a bulb that matches.}
      - {id: 4, name: go to the dining room, wording: The lamp is in the dining room.}
      - {id: 5, name: remove the old bulb, hazard: true}
      - {id: 6, name: throw the old bulb away, wording: The old bulb can go in the bin.}
      - {id: 7, name: fit the new bulb, hazard: true}
  10:
    name: washing your hands
    steps:
      - {id: 1, name: go to the kitchen, wording: You can wash your hands at the kitchen sink.}
      - {id: 2, name: turn the water on, wording: The tap is in front of you.}
      - {id: 3, name: use the soap, wording: There is soap by the sink.}
      - {id: 4, name: wash your hands, wording: Rub your hands under the water.}
      - {id: 5, name: dry your hands, wording: You can dry your hands now.}
  11:
    name: cleaning the counters
    steps:
      - {id: 1, name: find the sponge, wording: You will need the sponge.}
      - {id: 2, name: find the detergent, wording: You will need the detergent.}
      - {id: 3, name: wet the sponge, wording: You can wet the sponge at the sink.}
      - {id: 4, name: lather the sponge, wording: A little detergent goes on the sponge.}
      - {id: 5, name: wash the counters, wording: The counters are ready to be washed.}
      - {id: 6, name: rinse the sponge, wording: You can rinse the sponge at the sink.}
      - {id: 7, name: dry the counters, wording: The counters are ready to be dried.}
      - {id: 8, name: put the sponge back, wording: The sponge can go back in its place.}
  12:
    name: phoning for the recipe
    steps:
      - {id: 1, name: go to the table, wording: You can make the call at the dining table.}
      - {id: 2, name: sit down, wording: You could sit down at the table for the call.}
      - {id: 3, name: find the phone book, wording: You will need the phone book.}
      - {id: 4, name: find the number, wording: The number is in the phone book.}
      - {id: 5, name: dial and listen, wording: You can dial the number now.}
      - {id: 6, name: write the recipe down, wording: You could write the recipe down.}
      - {id: 7, name: hang up, wording: You can hang up when you have the recipe.}
  13:
    name: folding the laundry
    steps:
      - {id: 1, name: go to the closet, wording: The laundry is in the hall closet.}
      - {id: 2, name: find the basket, wording: Look for the basket in the closet.}
      - {id: 3, name: go to the couch, wording: You can take the basket to the couch.}
      - {id: 4, name: sort and fold, wording: The laundry is ready to be sorted and folded.}
  14:
    name: cooking oatmeal
    steps:
      - {id: 1, name: go to the kitchen, wording: What you need is in the kitchen.}
      - {id: 2, name: get the materials, wording: What you need is in the cupboard.}
      - {id: 3, name: find the pot, wording: You will need a pot.}
      - {id: 4, name: turn the stove on, hazard: true}
      - {id: 5, name: fill the pot, wording: The pot needs some water.}
      - {id: 6, name: add the oats, hazard: true}
      - {id: 7, name: time a minute, wording: The recipe says to time one minute.}
      - {id: 8, name: stir, hazard: true}
      - {id: 9, name: serve, hazard: true}
      - {id: 10, name: turn the stove off, hazard: true}
      - {id: 11, name: add the sugar, wording: The brown sugar goes on top.}
      - {id: 12, name: add the raisins, wording: The raisins go on top.}
      - {id: 13, name: throw the box away, wording: The empty box can go in the bin.}
  15:
    name: filing the bills
    steps:
      - {id: 1, name: go to the living room, wording: The bills are in the living room.}
      - {id: 2, name: gather the bills, wording: Gather the bills together.}
      - {id: 3, name: go to the table, wording: You can take the bills to the dining table.}
      - {id: 4, name: sit down, wording: You could sit down at the table to sort them.}
      - {id: 5, name: sort the bills, wording: The bills are ready to be sorted.}
  16:
    name: setting up the card game
    steps:
      - {id: 1, name: go to the kitchen, wording: The cards are in the kitchen.}
      - {id: 2, name: find the cards, wording: Look in the kitchen for the cards.}
      - {id: 3, name: bring them to the table, wording: You can take the cards to the dining table.}
      - {id: 4, name: set the game up, wording: You can lay the cards out now.}
      - {id: 5, name: pick up the phone, wording: Pick up the phone if it rings.}
      - {id: 6, name: explain the rules, wording: You could explain how the game is played.}
      - {id: 7, name: hang up, wording: You can hang up when you have finished.}
