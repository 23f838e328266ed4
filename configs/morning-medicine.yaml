# Morning medicine, from one contact sensor on the lid of the pill box.
# The sensor shows that the box was opened, never that a dose was taken. So the resident is asked
# once to check, is never told to take anything, and the rest is left to the carer.
version: 1
name: medicine
zone: Europe/London
mode: live # in a real home, begin with shadow, which records prompts without publishing them

sensors:
  pill_box:
    kind: door
    room: kitchen
    # preset: zigbee2mqtt
    # device: Pill box

medicine:
  morning:
    name: morning medicine
    sensor: pill_box
    window: 08:30-10:00 # if the box is unopened, prompt at 08:30 and alert the carer at 10:00
    early: 4h # an opening from 04:30 counts, and a second one alerts the carer
