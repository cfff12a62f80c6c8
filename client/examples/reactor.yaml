# Take a stirred reactor from its cold steady state to the unstable one, from a log recorded under a
# proportional controller.
#
#   fpd simulate reactor.yaml --plant reactor --log 4000 --log-under pd --strategy lazy,replay,pd
environment:
  name: reactor
  states: [concentration, temperature]   # mol/l, K
  actions: [jacket]                      # K
  sample_time: 3
  action_min: [280]
  action_max: [320]
  safe_action: [280]
ideal:
  name: half-converted
  state: {mean: [0.5, 350], std: [0.05, 2]}
  action: {std: [10]}
session:
  strategy: lazy
  action: mean
