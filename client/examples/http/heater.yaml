environment:
  name: http-heater
  states: [temperature]   # degrees above the room
  actions: [power]        # percent
  sample_time: 10
  model: {A: [[0.9]], B: [[0.05]]}
  action_min: [0]
  action_max: [100]
  safe_action: [0]
ideal:
  name: warm
  state: {mean: [25], std: [0.5]}
  action: {std: [5]}
session:
  action: mean
