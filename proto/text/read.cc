#include "proto/text/read.h"

#include <absl/container/inlined_vector.h>
#include <google/protobuf/message.h>

#include <limits>
#include <utility>

#include "fpd/v1/step.pb.h"
#include "proto/support/status.h"
#include "proto/text/names.h"
#include "proto/text/scalar.h"
#include "proto/text/tree.h"

namespace fpd::text {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

const FieldDescriptor* FindField(const Descriptor& type, const std::string& key) {
  for (int i = 0; i < type.field_count(); ++i) {
    if (GetFieldKey(*type.field(i)) == key) return type.field(i);
  }
  return nullptr;
}

std::vector<std::string> ListFieldKeys(const Descriptor& type) {
  std::vector<std::string> keys(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) keys[i] = GetFieldKey(*type.field(i));
  return keys;
}

bool IsMatrix(const FieldDescriptor& field) {
  return field.message_type() == v1::Matrix::descriptor();
}

bool IsStepState(const FieldDescriptor& field) {
  return field.containing_type() == v1::Step::descriptor() &&
         field.number() == v1::Step::kStateFieldNumber;
}

bool IsStepDisturbances(const FieldDescriptor& field) {
  return field.containing_type() == v1::Step::descriptor() &&
         field.number() == v1::Step::kDisturbancesFieldNumber;
}

bool IsAbsent(const Node& node, const FieldDescriptor& field) {
  if (node.IsNull()) return !IsStepState(field);
  if (node.kind == Node::kList) return node.children.empty() && IsMatrix(field);
  return node.text == "auto" && field.name() == "lags";
}

// Appends to a repeated field, or sets a singular one.
template <typename Value, typename Setter>
absl::Status StoreValue(absl::StatusOr<Value> value, Message& message, const FieldDescriptor& field,
                        Setter add, Setter set) {
  if (!value.ok()) return value.status();
  (message.GetReflection()->*(field.is_repeated() ? add : set))(&message, &field,
                                                                *std::move(value));
  return absl::OkStatus();
}

// JSON has no literal for a missing measurement or an infinite limit, so null represents both.
absl::StatusOr<double> ParseDoubleField(const Node& node, Message& message,
                                        const FieldDescriptor& field) {
  if (!node.IsNull()) return ParseDouble(node);
  if (IsStepState(field)) {
    auto& step = static_cast<v1::Step&>(message);
    step.add_missing(step.state_size());
    return 0;
  }
  if (IsStepDisturbances(field)) {
    auto& step = static_cast<v1::Step&>(message);
    step.add_missing_disturbances(step.disturbances_size());
    return 0;
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (field.name().ends_with("_min")) return -kInfinity;
  if (field.name().ends_with("_max") || field.name().ends_with("_max_change")) return kInfinity;
  return ParseDouble(node);
}

absl::Status StoreScalar(const Node& node, Message& message, const FieldDescriptor& field) {
  using R = Reflection;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return StoreValue(ParseDoubleField(node, message, field), message, field, &R::AddDouble,
                        &R::SetDouble);
    case FieldDescriptor::CPPTYPE_INT32:
      return StoreValue(ParseInteger<int32_t>(node), message, field, &R::AddInt32, &R::SetInt32);
    case FieldDescriptor::CPPTYPE_INT64:
      return StoreValue(ParseInteger<int64_t>(node), message, field, &R::AddInt64, &R::SetInt64);
    case FieldDescriptor::CPPTYPE_UINT32:
      return StoreValue(ParseInteger<uint32_t>(node), message, field, &R::AddUInt32, &R::SetUInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return StoreValue(ParseInteger<uint64_t>(node), message, field, &R::AddUInt64, &R::SetUInt64);
    case FieldDescriptor::CPPTYPE_BOOL:
      return StoreValue(ParseBool(node), message, field, &R::AddBool, &R::SetBool);
    case FieldDescriptor::CPPTYPE_STRING:
      return StoreValue(ParseString(node), message, field, &R::AddString, &R::SetString);
    case FieldDescriptor::CPPTYPE_ENUM:
      return StoreValue(ParseEnum(node, *field.enum_type()), message, field, &R::AddEnumValue,
                        &R::SetEnumValue);
    default:
      return MakeInvalidArgumentError("this field type has no YAML or JSON representation");
  }
}

// Copies a document tree into a message, and tracks the field path for error messages.
class MessageBinder {
 public:
  explicit MessageBinder(bool reports_lines) : reports_lines_(reports_lines) {}

  absl::Status BindMessage(const Node& node, Message& message) {
    if (node.kind != Node::kMap) return AddLocation(node, MakeTypeError("a mapping", node));
    const Descriptor& type = *message.GetDescriptor();
    absl::InlinedVector<const Node*, 24> key_nodes(type.field_count());
    for (size_t i = 0; i < node.children.size(); i += 2) {
      const Node& key = node.children[i];
      if (!key.IsScalar()) return AddLocation(key, MakeTypeError("a key", key));
      path_.push_back({.key = &key});
      const FieldDescriptor* field = FindField(type, key.text);
      if (field == nullptr) {
        return AddLocation(key, MakeInvalidArgumentError(
                                    "unknown key; {}", SuggestName(key.text, ListFieldKeys(type))));
      }
      if (const Node* previous_key = std::exchange(key_nodes[field->index()], &key)) {
        return AddLocation(key, reports_lines_
                                    ? MakeInvalidArgumentError("duplicate key, first on line {}",
                                                               previous_key->line)
                                    : MakeInvalidArgumentError("duplicate key"));
      }
      FPD_RETURN_IF_ERROR(BindField(node.children[i + 1], message, *field));
      path_.pop_back();
    }
    return absl::OkStatus();
  }

 private:
  struct PathSegment {
    const Node* key = nullptr;  // Null for a list element, which `index` identifies.
    size_t index = 0;
  };

  absl::Status BindField(const Node& node, Message& message, const FieldDescriptor& field) {
    if (IsAbsent(node, field)) return absl::OkStatus();
    if (!field.is_repeated()) return BindValue(node, message, field);
    // A null in `state` appends to `missing`, which must be retained if its own key comes later.
    if (!field.name().starts_with("missing")) message.GetReflection()->ClearField(&message, &field);
    return ForEachElement(node,
                          [&](const Node& element) { return BindValue(element, message, field); });
  }

  absl::Status BindValue(const Node& node, Message& message, const FieldDescriptor& field) {
    if (field.message_type() == nullptr)
      return AddLocation(node, StoreScalar(node, message, field));
    const Reflection& reflection = *message.GetReflection();
    Message& submessage = field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                              : *reflection.MutableMessage(&message, &field);
    return IsMatrix(field) ? BindMatrix(node, static_cast<v1::Matrix&>(submessage))
                           : BindMessage(node, submessage);
  }

  absl::Status BindMatrix(const Node& node, v1::Matrix& matrix) {
    matrix.Clear();
    if (node.kind == Node::kMap) return AddLocation(node, MakeTypeError("a list of rows", node));
    if (node.IsScalar() || node.children.front().kind != Node::kList) return BindRow(node, matrix);
    return ForEachElement(node, [&](const Node& row) {
      return row.kind == Node::kList ? BindRow(row, matrix)
                                     : AddLocation(row, MakeTypeError("a row", row));
    });
  }

  absl::Status BindRow(const Node& row, v1::Matrix& matrix) {
    const size_t length = row.IsScalar() ? 1 : row.children.size();
    if (length == 0) return AddLocation(row, MakeInvalidArgumentError("the row is empty"));
    if (matrix.rows() > 0 && length != matrix.columns()) {
      return AddLocation(
          row, MakeInvalidArgumentError("this row has length {}, but the first has length {}",
                                        length, matrix.columns()));
    }
    matrix.set_rows(matrix.rows() + 1);
    matrix.set_columns(length);
    return ForEachElement(row, [&](const Node& element) {
      const absl::StatusOr<double> number = ParseDouble(element);
      if (number.ok()) matrix.add_values(*number);
      return AddLocation(element, number.status());
    });
  }

  // A node that is not a list is treated as a list of length 1.
  template <typename Visitor>
  absl::Status ForEachElement(const Node& node, const Visitor& visit) {
    if (node.kind != Node::kList) return visit(node);
    path_.emplace_back();
    for (const Node& element : node.children) {
      FPD_RETURN_IF_ERROR(visit(element));
      ++path_.back().index;
    }
    path_.pop_back();
    return absl::OkStatus();
  }

  // Prefixes an error with the line number and the field path.
  absl::Status AddLocation(const Node& node, const absl::Status& status) const {
    if (status.ok()) return status;
    std::string path;
    for (const PathSegment& segment : path_) {
      if (segment.key == nullptr) {
        path += fmt::format("[{}]", segment.index);
      } else {
        path += (path.empty() ? "" : ".") + FormatExcerpt(segment.key->text);
      }
    }
    return MakeInvalidArgumentError("{}{}{}{}",
                                    reports_lines_ ? fmt::format("line {}: ", node.line) : "", path,
                                    path.empty() ? "" : ": ", GetErrorMessage(status));
  }

  bool reports_lines_;
  absl::InlinedVector<PathSegment, 8> path_;
};

absl::Status CheckLength(std::string_view text) {
  if (text.size() <= kMaxBytes) return absl::OkStatus();
  return MakeInvalidArgumentError("the text is longer than {} MiB", kMaxBytes >> 20);
}

}  // namespace

absl::Status ParseMessage(std::string_view text, Message& message) {
  FPD_RETURN_IF_ERROR(CheckLength(text));
  // JSON is tried first, because YAML does not accept JSON's surrogate pair escapes.
  absl::StatusOr<Node> root = ParseJson(text);
  if (!root.ok()) root = ParseYaml(text);
  FPD_RETURN_IF_ERROR(root.status());
  if (root->IsNull()) return MakeInvalidArgumentError("the text is empty");
  return MessageBinder(/*reports_lines=*/true).BindMessage(*root, message);
}

absl::Status ParseStep(std::string_view json, v1::Step& step) {
  FPD_RETURN_IF_ERROR(CheckLength(json));
  FPD_ASSIGN_OR_RETURN(const Node root, ParseJson(json));
  if (root.kind != Node::kMap) return MakeTypeError(R"(an object such as {"state": [1, 2]})", root);
  step.clear_missing();
  step.clear_missing_disturbances();
  return MessageBinder(/*reports_lines=*/false).BindMessage(root, step);
}

}  // namespace fpd::text
