# Hold the level of the lower of two tanks, with no model and no log.
#
#   fpd simulate tanks.yaml --plant tanks --steps 500
environment:
  name: tanks
  states: [upper, lower]   # cm
  actions: [pump]          # V
  sample_time: 2
  action_min: [0]
  action_max: [15]
  safe_action: [0]
ideal:
  name: half-full
  state: {mean: [15, 15], precision: [0, 4]}
  action: {std: [2]}
session:
  strategy: adaptive
