#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "proto/support/status.h"
#include "proto/text/read.h"
#include "proto/text/tree.h"

namespace fpd::text {
namespace {

// The public method names are those of RapidJSON's SAX interface.
class JsonEventHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonEventHandler> {
 public:
  JsonEventHandler(std::string_view text, const rapidjson::InsituStringStream& stream)
      : counted_end_(text.data()), begin_(text.data()), stream_(stream) {}

  bool Null() { return AddNode(Node::kPlain, "null"); }
  bool Bool(bool value) { return AddNode(Node::kPlain, value ? "true" : "false"); }
  bool RawNumber(const char* text, size_t size, bool) {
    return AddNode(Node::kPlain, {text, size});
  }
  bool String(const char* text, size_t size, bool) {
    if (IsUtf8({text, size})) return AddNode(Node::kQuoted, {text, size});
    status = MakeInvalidArgumentError("line {}: a string is not UTF-8", GetLineNumber());
    return false;
  }
  bool StartObject() { return AddNode(Node::kMap); }
  bool StartArray() { return AddNode(Node::kList); }
  bool EndObject(size_t size) { return EndArray(size); }
  bool EndArray(size_t) {
    tree.CloseNode();
    return true;
  }

  TreeBuilder tree;
  absl::Status status;

 private:
  bool AddNode(Node::Kind kind, std::string_view text = {}) {
    status = tree.AddNode(kind, GetLineNumber(), text);
    return status.ok();
  }

  int GetLineNumber() {
    const char* position = begin_ + (stream_.src_ - stream_.head_);
    line_ += std::count(counted_end_, position, '\n');
    counted_end_ = position;
    return line_;
  }

  int line_ = 1;
  const char* counted_end_;  // `line_` includes the newlines before this position.
  const char* begin_;
  const rapidjson::InsituStringStream& stream_;
};

}  // namespace

bool IsUtf8(std::string_view text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  for (unsigned code = 0; stream.Tell() < text.size();) {
    if (!rapidjson::UTF8<>::Decode(stream, &code)) return false;
  }
  return true;
}

absl::StatusOr<Node> ParseJson(std::string_view text) {
  // Numbers are kept as text, and converted by the same code as YAML's. NaN and Infinity are
  // accepted because Python writes them.
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseNanAndInfFlag |
                              rapidjson::kParseNumbersAsStringsFlag;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string buffer(text);
  rapidjson::InsituStringStream stream(buffer.data());
  JsonEventHandler handler(text, stream);
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, handler);
  FPD_RETURN_IF_ERROR(handler.status);
  if (result.IsError()) {
    return MakeInvalidArgumentError("not JSON at character {}: {}", result.Offset() + 1,
                                    rapidjson::GetParseError_En(result.Code()));
  }
  if (stream.Tell() != text.size()) {
    return MakeInvalidArgumentError("not JSON at character {}: unexpected NUL byte",
                                    stream.Tell() + 1);
  }
  return handler.tree.TakeRoot();
}

}  // namespace fpd::text
