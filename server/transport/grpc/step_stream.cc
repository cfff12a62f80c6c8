#include "server/transport/grpc/step_stream.h"

#include <google/protobuf/arena.h>

#include <array>
#include <optional>

#include "server/service/session/step_processor.h"

namespace fpd::rpc {

// The state machine of one stream: read a request, process it, write the response, repeat. With one
// pending operation at a time, a stream needs no lock, and flow control applies backpressure to a
// client that sends too fast or does not read. The object owns itself and is the completion queue
// tag of its pending operation.
class StepStreamServer::Stream {
 public:
  explicit Stream(StepStreamServer& server) : server_(server) {
    ++server.queue_reference_count_;
    server.service_.RequestStep(&context_, &rpc_, &server.queue_, &server.queue_,
                                SetContinuation(&Stream::OnAccepted));
  }

  ~Stream() { server_.ReleaseQueue(); }

  void OnOperationComplete(bool ok) { (this->*continuation_)(ok); }

 private:
  using Handler = void (Stream::*)(bool ok);

  void* SetContinuation(Handler continuation) {
    continuation_ = continuation;
    return this;
  }

  void OnAccepted(bool ok) {
    if (!ok) {
      delete this;
      return;
    }
    new Stream(server_);
    server_.middleware_.service_context.metrics.AdjustStreamCount(+1);
    environment_ = GetClientMetadata(context_, "fpd-environment");
    if (const absl::Status status = AdmitStream(); !status.ok()) {
      FinishStream(status);
    } else {
      StartRead(true);
    }
  }

  void StartRead(bool write_ok) {
    if (write_ok) {
      rpc_.Read(&message_buffer_, SetContinuation(&Stream::OnReadComplete));
    } else {
      DestroyStream(false);
    }
  }

  void OnReadComplete(bool read_ok) {
    if (!read_ok && processor_) {
      processor_->FlushSteps(
          [this](const absl::Status& flush_status) { FinishStream(flush_status); });
    } else if (!read_ok) {
      FinishStream(absl::OkStatus());
    } else if (const absl::Status status = ParseAndValidateRequest(); !status.ok()) {
      FinishStream(status);
    } else {
      arena_.Reset();
      response_ = google::protobuf::Arena::CreateMessage<v1::StepResponse>(&arena_);
      processor_->ProcessRequest(
          request_, *response_, [this] { WriteResponse(); }, server_.HasThreadPerStream());
    }
  }

  // Reauthorizes first: after a migration starts, no step may be acknowledged that the backup of
  // the environment might lack.
  void WriteResponse() {
    if (const absl::Status status = server_.middleware_.authorizer.ReauthorizeCaller(caller_);
        !status.ok()) {
      FinishStream(status);
    } else {
      bool owns_buffer = false;
      message_buffer_.Clear();
      grpc::SerializationTraits<v1::StepResponse>::Serialize(*response_, &message_buffer_,
                                                             &owns_buffer);
      rpc_.Write(message_buffer_, SetContinuation(&Stream::StartRead));
    }
  }

  void FinishStream(const absl::Status& status) {
    rpc_.Finish(server_.middleware_.FinishCall(status), SetContinuation(&Stream::DestroyStream));
  }

  void DestroyStream(bool /*ok*/) {
    server_.middleware_.service_context.metrics.AdjustStreamCount(-1);
    delete this;
  }

  absl::Status AdmitStream() {
    FPD_RETURN_IF_ERROR(AuthorizeStream());
    FPD_ASSIGN_OR_RETURN(permit_, server_.limiter_.AcquirePermit(context_));
    return absl::OkStatus();
  }

  absl::Status AuthorizeStream() {
    FPD_ASSIGN_OR_RETURN(caller_,
                         server_.middleware_.AuthorizeCall(context_, "Step", environment_));
    return absl::OkStatus();
  }

  absl::Status ParseAndValidateRequest() {
    if (server_.is_draining_) return MakeUnavailableError("the server is stopping");
    if (!grpc::SerializationTraits<v1::StepRequest>::Deserialize(&message_buffer_, &request_)
             .ok()) {
      return MakeInvalidArgumentError(
          "the message is not a StepRequest, or has text that is not UTF-8");
    }
    if (!processor_) FPD_RETURN_IF_ERROR(CreateProcessor());
    if (!request_.environment().empty() && request_.environment() != environment_) {
      return MakeInvalidArgumentError("environment: this stream serves '{}', got '{:.64}'",
                                      environment_, request_.environment());
    }
    FPD_RETURN_IF_ERROR(service::StepProcessor::CheckRequestSize(request_));
    return server_.middleware_.authorizer.ReauthorizeCaller(caller_);
  }

  absl::Status CreateProcessor() {
    if (environment_.empty()) {
      environment_ = request_.environment();
      if (environment_.empty()) {
        return MakeInvalidArgumentError("environment: is required on the first message");
      }
      FPD_RETURN_IF_ERROR(AuthorizeStream());
    }
    service::ServiceContext& service_context = server_.middleware_.service_context;
    FPD_ASSIGN_OR_RETURN(service::EnvironmentPtr validated_environment,
                         service_context.catalog.FindEnvironment(environment_));
    processor_.emplace(service_context, std::move(validated_environment), caller_,
                       service::StepProcessor::ConnectionKind::kStream);
    return absl::OkStatus();
  }

  StepStreamServer& server_;
  Handler continuation_ = nullptr;
  grpc::ServerContext context_;
  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> rpc_{&context_};
  grpc::ByteBuffer message_buffer_;
  std::string environment_;
  auth::Caller caller_;
  ConcurrencyLimiter::Permit permit_;
  std::optional<service::StepProcessor> processor_;  // Created by the first request.
  v1::StepRequest request_;
  // The response is arena-allocated, because freeing its matrices takes longer than computing a
  // decision. The initial block fits a typical response.
  alignas(std::max_align_t) std::array<char, 2048> arena_buffer_;
  google::protobuf::Arena arena_{arena_buffer_.data(), arena_buffer_.size()};
  v1::StepResponse* response_ = nullptr;
};

StepStreamServer::StepStreamServer(const RequestMiddleware& middleware, SessionService& service,
                                   grpc::ServerCompletionQueue& queue, int thread_count)
    : middleware_(middleware), service_(service), queue_(queue), thread_count_(thread_count) {
  new Stream(*this);
  for (int i = 0; i < thread_count; ++i) {
    threads_.emplace_back([this] {
      void* tag = nullptr;
      for (bool ok = false; queue_.Next(&tag, &ok);) {
        static_cast<Stream*>(tag)->OnOperationComplete(ok);
      }
    });
  }
}

StepStreamServer::~StepStreamServer() { ReleaseQueue(); }

// The reference count includes this object and the one stream that is waiting to be accepted.
bool StepStreamServer::HasThreadPerStream() const {
  return queue_reference_count_ - 2 <= thread_count_;
}

// grpc::Server::Shutdown returns while cancelled streams may still start operations, so the last
// reference shuts the queue down.
void StepStreamServer::ReleaseQueue() {
  if (--queue_reference_count_ == 0) queue_.Shutdown();
}

}  // namespace fpd::rpc
