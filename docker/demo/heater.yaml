# No model: the server learns the heater while it runs it.
environment:
  name: heater
  description: A simulated heater in a room at 21 degrees.
  states: [temperature]
  actions: [power]
  sample_time: 1
  action_min: [0]
  action_max: [100]
  safe_action: [0]
ideal:
  name: warm
  state: {mean: [45], std: [0.5]}
  action: {std: [5]}
session:
  strategy: adaptive
