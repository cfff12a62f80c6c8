# A client that uses no fpd library, only the code that protoc generates. Any language with gRPC
# needs the same two calls, OpenSession and Step. From the repository's root:
#
#   mkdir stubs
#   protoc -I proto --ruby_out=stubs --grpc_out=stubs \
#     --plugin=protoc-gen-grpc="$(command -v grpc_ruby_plugin)" proto/fpd/v1/*.proto
#   ruby -I stubs client/examples/ruby/plant.rb
require 'fpd/v1/service_services_pb'

include Fpd::V1

def build_matrix(*rows)
  Matrix.new(rows: rows.size, columns: rows[0].size, values: rows.flatten)
end

# A tank that leaks a tenth of its level in each step is to be held at 2 m.
spec = Spec.new(
  environment: Environment.new(name: 'tank', states: ['level'], actions: ['inflow'],
                               model: Model.new(a: build_matrix([0.9]), b: build_matrix([0.5])),
                               action_min: [0], action_max: [1]),
  ideal: Ideal.new(name: 'full', state: Wish.new(mean: [2], std: build_matrix([0.05])),
                   action: Wish.new(std: build_matrix([0.2]))),
  session: SessionOptions.new(action: :ACTION_MEAN)
)

sessions = SessionService::Stub.new(ENV.fetch('FPD_SERVER', '127.0.0.1:50051'),
                                    :this_channel_is_insecure)
opened = sessions.open_session(OpenSessionRequest.new(spec: spec))

requests = Queue.new
responses = sessions.step(Enumerator.produce { requests.pop or raise StopIteration },
                          metadata: { 'fpd-environment' => 'tank' })
level = 0.0
100.times do |index|
  step = Step.new(session: opened.session.name, lease: opened.lease, step: index, state: [level])
  requests << StepRequest.new(steps: [step])
  decision = responses.next.decisions[0]
  abort decision.error unless decision.error.empty?
  level = 0.9 * level + 0.5 * decision.action[0]
end
requests.close
loop { responses.next } # The stream ends once its steps are on disk.

sessions.close_session(CloseSessionRequest.new(environment: 'tank', session: opened.session.name))
puts format('level %.3f m', level)
