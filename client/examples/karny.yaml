# The example of M. Kárný, "On Approximate Fully Probabilistic Design of Decision Making
# Strategies", section 5. The ideal state has zero mean and the covariance of the noise.
#
#   fpd design karny.yaml
#   fpd simulate karny.yaml --strategy exact,approximate --steps 1000
environment:
  name: karny
  states: [x1, x2, x3]
  actions: [a]
  model:
    A: [[0.7, -0.3, 0.8],
        [0.7, 0.95, 0.2],
        [0.2, 0, 0.9]]
    B: [[1], [0.5], [0]]
    noise:
      covariance: &noise [[1, -0.2, 0.2],
                          [-0.2, 0.29, 0.11],
                          [0.2, 0.11, 0.17]]
ideal:
  name: regulate
  state: {covariance: *noise}
  action: {covariance: [10]}
session:
  strategy: exact
