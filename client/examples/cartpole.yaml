# Balance a pole on a cart that can only be pushed left or right, from a log of random pushes.
#
#   fpd simulate cartpole.yaml --plant cartpole --log 5000 --steps 500 --strategy lazy,pd,random
environment:
  name: cartpole
  states: [position, speed, angle, angle_rate]
  actions: [force]
  sample_time: 0.02
  action_choices: [[-10], [10]]
ideal:
  name: balanced
  state: {std: [0.5, 1, 0.05, 0.5]}
  action: {std: [10]}
session:
  strategy: lazy
  action: mean
