// The untyped document tree that the YAML and JSON parsers both produce.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fpd::text {

struct Node {
  enum Kind : uint8_t { kPlain, kQuoted, kList, kMap };

  bool IsScalar() const { return kind == kPlain || kind == kQuoted; }
  bool IsNull() const {
    return kind == kPlain &&
           (text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL");
  }

  Kind kind = kPlain;
  int line = 0;                // 1-based.
  std::string text;            // The content of a scalar, in UTF-8.
  std::vector<Node> children;  // In a map, keys and values alternate.
};

// Builds a tree from a parser's events, and enforces the limits in read.h.
class TreeBuilder {
 public:
  // Adds a scalar, or opens a list or a map.
  absl::Status AddNode(Node::Kind kind, int line, std::string_view text = {});
  void CloseNode() { open_nodes_.pop_back(); }
  // Counts one value against the limits. Call it directly for a value stored outside the tree.
  absl::Status CountValue(int line, size_t byte_count);

  // The most recently completed node.
  const Node& last_node() const {
    return open_nodes_.empty() ? root_ : open_nodes_.back()->children.back();
  }
  Node TakeRoot() { return std::move(root_); }

 private:
  Node root_;
  std::vector<Node*> open_nodes_;  // Only the last gains children, so these pointers stay valid.
  size_t value_count_ = 0;
  size_t byte_count_ = 0;
};

absl::StatusOr<Node> ParseYaml(std::string_view text);
absl::StatusOr<Node> ParseJson(std::string_view text);

// Truncates and escapes user input for an error message.
std::string FormatExcerpt(std::string_view text);

}  // namespace fpd::text
