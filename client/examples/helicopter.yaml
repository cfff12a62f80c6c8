# Roll and pitch of a hovering helicopter, from Guy, Fakhimi Derakhshan and Štěch, "Lazy Fully
# Probabilistic Design: Application Potential", equation 7. The noise is not from the paper.
#
#   fpd design helicopter.yaml
#   fpd simulate helicopter.yaml --start 0.75,0,-0.5,1
environment:
  name: helicopter
  states: [roll, roll_rate, pitch, pitch_rate]
  actions: [lateral, longitudinal]
  model:
    A: [[1, 0.021, 0, 0.0002],
        [0, 0.99, 0, 0.025],
        [0, -0.0013, 1, 0.02],
        [0, -0.182, 0, 0.848]]
    B: [[0.06, 0.0032],
        [4.75, 0.45],
        [-0.0098, 0.313],
        [-1.18, 27.356]]
    noise: {std: [0.008, 0.008, 0.008, 0.008]}
ideal:
  name: hover
  state: {precision: [1, 0, 1, 0]}
  action: {precision: [1, 1]}
session:
  strategy: exact
  action: mean
