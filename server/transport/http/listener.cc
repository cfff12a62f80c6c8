#include "server/transport/http/listener.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <microhttpd.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "proto/support/status.h"

namespace fpd::http {
namespace {

// Most clients read the response only after sending the whole body, so a rejected body is read and
// discarded up to this size. Beyond it, the connection is closed.
constexpr size_t kMaxDiscardedBytes = 4 * Listener::kMaxBodyBytes;

// Forbid caching, framing, cross-origin embedding, MIME sniffing and third-party resources.
constexpr auto kSecurityHeaders = std::to_array<std::pair<const char*, const char*>>({
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy",
     "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
});

// The state of a request while its body is being received.
struct PendingRequest {
  Request request;
  std::optional<Response> rejection;
  size_t received_bytes = 0;
};

Response MakeBodyTooLargeResponse() {
  return MakeErrorResponse(
      MakeInvalidArgumentError("the body is over {} MiB", Listener::kMaxBodyBytes >> 20), 413);
}

// Repeated fields are concatenated, so that validation and use cannot see different values.
MHD_Result AddField(void* fields, MHD_ValueKind kind, const char* key, size_t key_size,
                    const char* value, size_t value_size) {
  std::string name(key, key_size);
  if (kind == MHD_HEADER_KIND) absl::AsciiStrToLower(&name);
  const auto [field, is_new] = static_cast<Request::Fields*>(fields)->try_emplace(std::move(name));
  if (!is_new) field->second += ", ";
  field->second += std::string_view(value, value_size);
  return MHD_YES;
}

MHD_Result SendResponse(MHD_Connection* connection, const Response& response) {
  MHD_Response* reply = MHD_create_response_from_buffer(
      response.body.size(), const_cast<char*>(response.body.data()), MHD_RESPMEM_MUST_COPY);
  if (reply == nullptr) return MHD_NO;
  MHD_add_response_header(reply, "Content-Type", response.type);
  for (const auto& [name, value] : kSecurityHeaders) MHD_add_response_header(reply, name, value);
  if (response.code == MHD_HTTP_UNAUTHORIZED) {
    MHD_add_response_header(reply, "WWW-Authenticate", "Bearer");
  }
  const MHD_Result result = MHD_queue_response(connection, response.code, reply);
  MHD_destroy_response(reply);
  return result;
}

MHD_Result ReceiveHead(const RequestHandler& handler, MHD_Connection* connection,
                       PendingRequest& pending) {
  Request& request = pending.request;
  MHD_get_connection_values_n(connection, MHD_HEADER_KIND, AddField, &request.headers);
  MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, AddField, &request.parameters);
  pending.rejection = handler.CheckRequestHead(request);
  size_t length = 0;
  if (absl::SimpleAtoi(request.GetHeader("content-length"), &length) &&
      length > kMaxDiscardedBytes) {
    return SendResponse(connection, pending.rejection.value_or(MakeBodyTooLargeResponse()));
  }
  return MHD_YES;
}

MHD_Result ReceiveBodyChunk(std::string_view chunk, PendingRequest& pending) {
  pending.received_bytes += chunk.size();
  if (!pending.rejection && pending.received_bytes > Listener::kMaxBodyBytes) {
    pending.rejection = MakeBodyTooLargeResponse();
  }
  if (!pending.rejection) pending.request.body += chunk;
  return pending.received_bytes > kMaxDiscardedBytes ? MHD_NO : MHD_YES;
}

// Called once for the request head, once per body chunk, and once at the end of the request.
MHD_Result OnRequest(void* context, MHD_Connection* connection, const char* path,
                     const char* method, const char* /*version*/, const char* chunk,
                     size_t* chunk_size, void** state) {
  const RequestHandler& handler = *static_cast<const RequestHandler*>(context);
  if (*state == nullptr) {
    *state = new PendingRequest{.request = {.method = method, .path = path}};
    return ReceiveHead(handler, connection, *static_cast<PendingRequest*>(*state));
  }
  PendingRequest& pending = *static_cast<PendingRequest*>(*state);
  if (*chunk_size > 0) return ReceiveBodyChunk({chunk, std::exchange(*chunk_size, 0)}, pending);
  return SendResponse(
      connection, pending.rejection ? *pending.rejection : handler.HandleRequest(pending.request));
}

void OnRequestEnd(void*, MHD_Connection*, void** state, MHD_RequestTerminationCode) {
  delete static_cast<PendingRequest*>(std::exchange(*state, nullptr));
}

// By default libmicrohttpd requests a client certificate but does not verify it.
void RequireClientCertificate(void*, MHD_Connection* connection, void**,
                              MHD_ConnectionNotificationCode event) {
  if (event != MHD_CONNECTION_NOTIFY_STARTED) return;
  static gnutls_typed_vdata_st purpose{
      .type = GNUTLS_DT_KEY_PURPOSE_OID,
      .data = reinterpret_cast<unsigned char*>(const_cast<char*>(GNUTLS_KP_TLS_WWW_CLIENT))};
  auto* session = static_cast<gnutls_session_t>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
  gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
  gnutls_session_set_verify_cert2(session, &purpose, 1, 0);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(Socket socket, auth::TlsCredentials tls,
                                                          RequestHandler& handler) {
  std::unique_ptr<Listener> listener(new Listener(std::move(tls)));
  auto& [certificate, key, client_ca] = listener->tls_;
  unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
  std::vector<MHD_OptionItem> options = {
      {MHD_OPTION_LISTEN_SOCKET, socket.ReleaseDescriptor()},
      {MHD_OPTION_CONNECTION_LIMIT, kMaxConnections},
      {MHD_OPTION_CONNECTION_TIMEOUT, kIdleTimeout.count()},
      {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kMaxHeaderBytes},
      {MHD_OPTION_NOTIFY_COMPLETED, reinterpret_cast<intptr_t>(&OnRequestEnd)},
  };
  if (!certificate.empty()) {
    flags |= MHD_USE_TLS;
    options.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, certificate.data()});
    options.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, key.data()});
    options.push_back({MHD_OPTION_HTTPS_PRIORITIES, 0,
                       const_cast<char*>("NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2")});
  }
  if (!client_ca.empty()) {
    options.push_back({MHD_OPTION_HTTPS_MEM_TRUST, 0, client_ca.data()});
    options.push_back(
        {MHD_OPTION_NOTIFY_CONNECTION, reinterpret_cast<intptr_t>(&RequireClientCertificate)});
  }
  options.push_back({MHD_OPTION_END});
  listener->daemon_ = MHD_start_daemon(flags, 0, nullptr, nullptr, OnRequest, &handler,
                                       MHD_OPTION_ARRAY, options.data(), MHD_OPTION_END);
  if (listener->daemon_ == nullptr) {
    return MakeUnavailableError("--http: cannot start serving{}",
                                certificate.empty() ? "" : " with this certificate and key");
  }
  return listener;
}

Listener::~Listener() {
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
}

std::string DecodeFormField(std::string text) {
  std::ranges::replace(text, '+', ' ');
  text.resize(MHD_http_unescape(text.data()));
  return text;
}

}  // namespace fpd::http
