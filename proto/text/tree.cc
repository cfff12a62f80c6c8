#include "proto/text/tree.h"

#include <absl/strings/escaping.h>

#include "proto/support/status.h"
#include "proto/text/read.h"

namespace fpd::text {

absl::Status TreeBuilder::AddNode(Node::Kind kind, int line, std::string_view text) {
  FPD_RETURN_IF_ERROR(CountValue(line, text.size()));
  Node& node = open_nodes_.empty() ? root_ : open_nodes_.back()->children.emplace_back();
  node.kind = kind;
  node.line = line;
  node.text = text;
  if (node.IsScalar()) return absl::OkStatus();
  if (open_nodes_.size() == kMaxDepth) {
    return MakeInvalidArgumentError("line {}: nested more than {} levels deep", line, kMaxDepth);
  }
  open_nodes_.push_back(&node);
  return absl::OkStatus();
}

absl::Status TreeBuilder::CountValue(int line, size_t byte_count) {
  if (++value_count_ > kMaxValues)
    return MakeInvalidArgumentError("line {}: more than {} values", line, kMaxValues);
  byte_count_ += byte_count;
  if (byte_count_ > kMaxBytes) {
    return MakeInvalidArgumentError("line {}: aliases expand to more than {} MiB", line,
                                    kMaxBytes >> 20);
  }
  return absl::OkStatus();
}

std::string FormatExcerpt(std::string_view text) {
  size_t length = std::min<size_t>(text.size(), 60);
  while (length < text.size() && (text[length] & 0xC0) == 0x80)
    ++length;  // To the end of a UTF-8 sequence.
  return absl::Utf8SafeCEscape(std::string(text.substr(0, length))) +
         (length < text.size() ? "..." : "");
}

}  // namespace fpd::text
