#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <yaml.h>

#include <algorithm>
#include <map>

#include "proto/support/status.h"
#include "proto/text/tree.h"

namespace fpd::text {
namespace {

std::string_view ToStringView(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

// Diagnoses common copy-and-paste artifacts, which cause a parse error on their line or the next.
absl::Status CheckPasteArtifacts(std::string_view text, size_t failed_line) {
  size_t line_number = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    if (++line_number > failed_line) break;
    if (line_number + 1 < failed_line) continue;
    const absl::string_view content = absl::StripLeadingAsciiWhitespace(line);
    if (absl::StartsWith(content, "```"))
      return MakeInvalidArgumentError("line {}: remove Markdown's ```", line_number);
    if (absl::StartsWith(content, "//")) {
      return MakeInvalidArgumentError("line {}: a comment starts with #, not //", line_number);
    }
    if (absl::StrContains(content, ":\u00a0")) {
      return MakeInvalidArgumentError(
          "line {}: a no-break space follows the colon; replace it with an ASCII space",
          line_number);
    }
  }
  return absl::OkStatus();
}

absl::Status MakeSyntaxError(const yaml_parser_t& parser, std::string_view text) {
  if (parser.problem == nullptr)
    return MakeResourceExhaustedError("out of memory while reading YAML");
  if (parser.error == YAML_READER_ERROR) {
    return MakeInvalidArgumentError(
        "line {}: not UTF-8 text ({})",
        1 + std::ranges::count(text.substr(0, parser.problem_offset), '\n'), parser.problem);
  }
  const size_t line = parser.problem_mark.line + 1;
  if (parser.encoding == YAML_UTF8_ENCODING && parser.buffer.pointer < parser.buffer.last &&
      *parser.buffer.pointer == '\t') {
    return MakeInvalidArgumentError("line {}: YAML is indented with spaces, not tabs", line);
  }
  FPD_RETURN_IF_ERROR(CheckPasteArtifacts(text, line));
  if (parser.context == nullptr)
    return MakeInvalidArgumentError("line {}: {}", line, parser.problem);
  return MakeInvalidArgumentError("line {}: {} {} from line {}", line, parser.problem,
                                  parser.context, parser.context_mark.line + 1);
}

class YamlEventHandler {
 public:
  absl::Status HandleEvent(const yaml_event_t& event) {
    line_ = static_cast<int>(event.start_mark.line) + 1;
    switch (event.type) {
      case YAML_SCALAR_EVENT:
        return AddScalar(event);
      case YAML_SEQUENCE_START_EVENT:
        return OpenNode(Node::kList, event.data.sequence_start.anchor);
      case YAML_MAPPING_START_EVENT:
        return OpenNode(Node::kMap, event.data.mapping_start.anchor);
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        return CloseNode();
      case YAML_ALIAS_EVENT:
        return ExpandAlias(std::string(ToStringView(event.data.alias.anchor)));
      case YAML_DOCUMENT_END_EVENT:
        return EndDocument();
      default:
        return absl::OkStatus();
    }
  }

  Node TakeRoot() { return std::move(document_); }

 private:
  absl::Status AddScalar(const yaml_event_t& event) {
    const auto& scalar = event.data.scalar;
    FPD_RETURN_IF_ERROR(
        tree_.AddNode(scalar.style == YAML_PLAIN_SCALAR_STYLE ? Node::kPlain : Node::kQuoted, line_,
                      {reinterpret_cast<const char*>(scalar.value), scalar.length}));
    return RegisterAnchor(ToStringView(scalar.anchor));
  }

  absl::Status OpenNode(Node::Kind kind, const yaml_char_t* anchor) {
    open_anchors_.emplace_back(ToStringView(anchor));
    return tree_.AddNode(kind, line_);
  }

  absl::Status CloseNode() {
    tree_.CloseNode();
    const absl::Cleanup pop_anchor = [this] { open_anchors_.pop_back(); };
    return RegisterAnchor(open_anchors_.back());
  }

  absl::Status RegisterAnchor(std::string_view anchor) {
    if (anchor.empty()) return absl::OkStatus();
    FPD_RETURN_IF_ERROR(CountSubtree(tree_.last_node()));
    anchors_[std::string(anchor)] = tree_.last_node();
    return absl::OkStatus();
  }

  absl::Status CountSubtree(const Node& node) {
    for (const Node& child : node.children) FPD_RETURN_IF_ERROR(CountSubtree(child));
    return tree_.CountValue(line_, node.text.size());
  }

  absl::Status ExpandAlias(const std::string& name) {
    const auto anchor = anchors_.find(name);
    if (anchor != anchors_.end()) return CopySubtree(anchor->second);
    return MakeInvalidArgumentError("line {0}: *{1} has no &{1} before it", line_,
                                    FormatExcerpt(name));
  }

  // Copies through the builder, so that the expanded alias counts against the limits.
  absl::Status CopySubtree(const Node& node) {
    FPD_RETURN_IF_ERROR(tree_.AddNode(node.kind, line_, node.text));
    for (const Node& child : node.children) FPD_RETURN_IF_ERROR(CopySubtree(child));
    if (!node.IsScalar()) tree_.CloseNode();
    return absl::OkStatus();
  }

  // Empty documents, as after a trailing `---`, are ignored. A second non-empty one is an error.
  absl::Status EndDocument() {
    Node document = tree_.TakeRoot();
    if (document.IsNull()) return absl::OkStatus();
    if (!document_.IsNull()) {
      return MakeInvalidArgumentError("line {}: a second YAML document; give only one",
                                      document.line);
    }
    document_ = std::move(document);
    return absl::OkStatus();
  }

  TreeBuilder tree_;
  Node document_;
  int line_ = 0;
  std::vector<std::string> open_anchors_;  // One per open list or map; empty if it has no anchor.
  std::map<std::string, Node> anchors_;
};

}  // namespace

absl::StatusOr<Node> ParseYaml(std::string_view text) {
  if (text.empty()) return Node();
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) return MakeSyntaxError(parser, text);
  const absl::Cleanup free_parser = [&] { yaml_parser_delete(&parser); };
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()),
                               text.size());
  YamlEventHandler handler;
  while (true) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) return MakeSyntaxError(parser, text);
    const absl::Cleanup free_event = [&] { yaml_event_delete(&event); };
    if (event.type == YAML_STREAM_END_EVENT) return handler.TakeRoot();
    FPD_RETURN_IF_ERROR(handler.HandleEvent(event));
  }
}

}  // namespace fpd::text
