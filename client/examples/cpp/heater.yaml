environment:
  name: cpp-heater
  states: [temperature]   # °C
  actions: [power]        # %
  action_min: [0]
  action_max: [100]
  safe_action: [0]
  model:
    A: [[0.95]]
    B: [[0.03]]
    constant: [1]         # A room at 20 °C.
ideal:
  name: warm
  state: {mean: [45], std: [0.5]}
  action: {std: [10]}
session:
  action: mean
