#include <fmt/core.h>
#include <grpcpp/server_builder.h>
#include <sqlite3.h>

#include <cstdio>
#include <cstdlib>

#include "fpd/v1/service.grpc.pb.h"
#include "tests/bench/steps/step_tool.h"

namespace fpd::bench {
namespace {

class EchoService : public v1::SessionService::WithAsyncMethod_Step<v1::SessionService::Service> {
  grpc::Status OpenSession(grpc::ServerContext* /*context*/, const v1::OpenSessionRequest* request,
                           v1::OpenSessionResponse* response) override {
    response->mutable_session()->set_name("s-0123456789ab");
    *response->mutable_environment() = request->spec().environment();
    response->set_lease(int64_t{1} << 50);
    return grpc::Status::OK;
  }
};

v1::StepResponse CreateFixedResponse() {
  v1::StepResponse response;
  v1::Decision& decision = *response.add_decisions();
  decision.mutable_action()->Resize(2, 0.001);
  decision.mutable_mean()->Resize(2, 0.001);
  decision.mutable_offset()->Resize(2, 0.001);
  decision.mutable_gain()->mutable_values()->Resize(8, 0.001);
  decision.mutable_covariance()->mutable_values()->Resize(4, 0.001);
  decision.set_status(v1::STATUS_OK);
  return response;
}

sqlite3_stmt* PrepareInsert(const std::string& path) {
  sqlite3* database = nullptr;
  sqlite3_stmt* insert = nullptr;
  sqlite3_open(path.c_str(), &database);
  sqlite3_exec(database, "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE steps(x)",
               nullptr, nullptr, nullptr);
  sqlite3_prepare_v2(database, "INSERT INTO steps VALUES (randomblob(48))", -1, &insert, nullptr);
  if (insert == nullptr) std::abort();
  return insert;
}

struct EchoStream {
  enum class Phase { kAccepting, kReading, kWriting, kFinishing } phase = Phase::kAccepting;
  grpc::ServerContext context;
  grpc::ServerAsyncReaderWriter<v1::StepResponse, v1::StepRequest> call{&context};
  v1::StepRequest request;
};

}  // namespace

void RunEchoServer(const std::string& database_path) {
  EchoService service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  const auto queue = builder.RegisterService(&service).AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  fmt::print("127.0.0.1:{}\n", port);
  std::fflush(stdout);

  sqlite3_stmt* const insert = database_path.empty() ? nullptr : PrepareInsert(database_path);
  const v1::StepResponse response = CreateFixedResponse();
  const auto accept_stream = [&] {
    auto* stream = new EchoStream;
    service.RequestStep(&stream->context, &stream->call, queue.get(), queue.get(), stream);
  };
  accept_stream();
  void* tag = nullptr;
  for (bool ok = false; queue->Next(&tag, &ok);) {
    using enum EchoStream::Phase;
    auto* stream = static_cast<EchoStream*>(tag);
    if (stream->phase == kAccepting) accept_stream();
    if (stream->phase == kFinishing) {
      delete stream;
    } else if (!ok) {
      stream->phase = kFinishing;
      stream->call.Finish(grpc::Status::OK, stream);
    } else if (stream->phase == kReading) {
      if (insert != nullptr && sqlite3_step(insert) != SQLITE_DONE) std::abort();
      sqlite3_reset(insert);
      stream->phase = kWriting;
      stream->call.Write(response, stream);
    } else {
      stream->phase = kReading;
      stream->call.Read(&stream->request, stream);
    }
  }
}

}  // namespace fpd::bench
