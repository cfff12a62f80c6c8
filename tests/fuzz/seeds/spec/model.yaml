environment:
  name: tank
  description: "Two: \"tanks\""
  states: &signals [level, flow]
  actions: [valve]
  disturbances: [rain]
  sample_time: 0.5
  action_min: [-.inf]
  action_max: 2
  state_max: [10, null]
  safe_action: [0]
  model:
    A: [[-0.9, 0.2], [-0.1, -0.8]]
    B: [[0.1], [5e-1]]
    C: [[1, 0], [0, 1]]
    E: [[1], [0]]
    continuous: true
    delay: 1
    noise: {std: [0.1, 0.1]}
    measurement_noise: {covariance: [[1, 0.5], [0.5, 1]]}
ideal:
  name: steady
  state: {signals: *signals, mean: [1, 0], precision: [1, 0]}
  action: {std: 1, feedback: [[1, 2]]}
session: {strategy: exact, lags: auto, seed: 7, durability: deferred}
