# Swing a pendulum up with a motor too weak to lift it, from a log of random torques and no model.
#
#   fpd simulate pendulum.yaml --plant pendulum --log 4000 --episodes 10
environment:
  name: pendulum
  states: [cos, sin, rate]
  actions: [torque]
  sample_time: 0.05
  action_min: [-2]
  action_max: [2]
ideal:
  name: upright
  state: {mean: [1, 0, 0], precision: [2000, 2000, 100]}
  action: {mean: [0], precision: [1]}
session:
  strategy: lazy
  action: mean
