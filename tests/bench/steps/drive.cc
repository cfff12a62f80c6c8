#include <google/protobuf/util/json_util.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <cstdlib>
#include <deque>
#include <thread>

#include "fpd/session.h"
#include "tests/bench/steps/step_tool.h"
#include "tests/bench/table.h"

namespace fpd::bench {
namespace {

using Clock = std::chrono::steady_clock;

template <typename Value>
Value GetValueOrExit(absl::StatusOr<Value> result) {
  if (result.ok()) return *std::move(result);
  fmt::print(stderr, "{}\n", result.status().ToString());
  std::exit(EXIT_FAILURE);
}

v1::Spec ParseSpec(const LoadConfig& load) {
  v1::Spec spec;
  if (!google::protobuf::util::JsonStringToMessage(load.spec_json, &spec).ok()) std::abort();
  return spec;
}

// Records latencies for duration_seconds, after a warm-up of a tenth of that.
class LatencyRecorder {
 public:
  explicit LatencyRecorder(const LoadConfig& load) : load_(load) {}

  bool IsRunning() const {
    return Clock::now() - start_time_ < 1.1 * Duration(load_.duration_seconds);
  }

  void RecordRoundTrip(Clock::time_point send_time) {
    if (send_time - start_time_ < 0.1 * Duration(load_.duration_seconds)) return;
    latencies_us_.push_back(1e6 * Duration(Clock::now() - send_time).count());
  }

  void PrintSummary() const {
    fmt::print("{} {} {}\n", ComputeSampleQuantile(latencies_us_, 0.5),
               ComputeSampleQuantile(latencies_us_, 0.99),
               static_cast<double>(latencies_us_.size()) * load_.sessions_per_stream /
                   load_.duration_seconds);
  }

 private:
  const LoadConfig& load_;
  const Clock::time_point start_time_ = Clock::now();
  std::vector<double> latencies_us_;
};

// The logistic map. The values do not affect the cost of `exact`, but constant ones would make
// storage unrealistically cheap.
double GenerateMeasurement() {
  static double value = 0.3;
  value = 3.99 * value * (1 - value);
  return 0.01 * (value - 0.5);
}

// A client with its own connection, as each real plant has.
struct PlantClient {
  PlantClient(const LoadConfig& load, const v1::Spec& spec, grpc::CompletionQueue& queue) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    stub = v1::SessionService::NewStub(
        grpc::CreateCustomChannel(load.address, grpc::InsecureChannelCredentials(), arguments));
    v1::OpenSessionRequest open_request;
    *open_request.mutable_spec() = spec;
    for (int i = 0; i < load.sessions_per_stream; ++i) {
      grpc::ClientContext open_context;
      v1::OpenSessionResponse open_response;
      if (!stub->OpenSession(&open_context, open_request, &open_response).ok()) std::abort();
      v1::Step& step = *request.add_steps();
      step.set_session(open_response.session().name());
      step.set_lease(open_response.lease());
      step.set_step(-1);
      step.mutable_state()->Resize(spec.environment().states_size(), 0);
    }
    context.AddMetadata("fpd-environment", spec.environment().name());
    call = stub->PrepareAsyncStep(&context, &queue);
  }

  void SendSteps() {
    for (v1::Step& step : *request.mutable_steps()) {
      step.set_step(step.step() + 1);
      for (double& measurement : *step.mutable_state()) measurement = GenerateMeasurement();
    }
    send_time = Clock::now();
    pending_operation_count = 2;
    call->Write(request, this);
    call->Read(&response, this);
  }

  std::unique_ptr<v1::SessionService::Stub> stub;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::StepRequest, v1::StepResponse>> call;
  v1::StepRequest request;
  v1::StepResponse response;
  Clock::time_point send_time;
  int pending_operation_count = 1;
};

}  // namespace

void GenerateLoadWithStubs(const LoadConfig& load) {
  const v1::Spec spec = ParseSpec(load);
  grpc::CompletionQueue queue;
  std::deque<PlantClient> plants;
  for (int i = 0; i < load.stream_count; ++i) plants.emplace_back(load, spec, queue);
  for (PlantClient& plant : plants) plant.call->StartCall(&plant);

  LatencyRecorder recorder(load);
  void* tag = nullptr;
  for (bool ok = false; recorder.IsRunning() && queue.Next(&tag, &ok);) {
    if (!ok) std::abort();
    PlantClient& plant = *static_cast<PlantClient*>(tag);
    if (--plant.pending_operation_count > 0) continue;
    if (!plant.response.decisions().empty()) recorder.RecordRoundTrip(plant.send_time);
    for (const v1::Decision& decision : plant.response.decisions()) {
      if (!decision.error().empty()) GetValueOrExit<int>(absl::UnknownError(decision.error()));
    }
    if (load.pause_seconds > 0) std::this_thread::sleep_for(Duration(load.pause_seconds));
    plant.SendSteps();
  }
  recorder.PrintSummary();
  std::fflush(stdout);
  std::_Exit(EXIT_SUCCESS);  // The streams are still active.
}

void GenerateLoadWithLibrary(const LoadConfig& load) {
  const v1::Spec spec = ParseSpec(load);
  Session session = GetValueOrExit(
      Session::Open(GetValueOrExit(Client::Connect({.server = load.address})), spec));
  std::vector<double> state(spec.environment().states_size());
  LatencyRecorder recorder(load);
  while (recorder.IsRunning()) {
    for (double& measurement : state) measurement = GenerateMeasurement();
    const Clock::time_point send_time = Clock::now();
    GetValueOrExit(session.Step(state));
    recorder.RecordRoundTrip(send_time);
  }
  recorder.PrintSummary();
}

}  // namespace fpd::bench
