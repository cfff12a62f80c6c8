#include "proto/text/write.h"

#include <absl/strings/ascii.h>
#include <fmt/compile.h>
#include <google/protobuf/message.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "fpd/v1/step.pb.h"
#include "proto/text/names.h"

namespace fpd::text {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

void AppendQuoted(std::string_view text, std::string& output) {
  output += '"';
  for (size_t i = 0; i < text.size(); ++i) {
    const char character = text[i];
    // U+0080 to U+009F, the C1 control characters, must also be escaped for YAML and terminals.
    if (character == '\xC2' && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80) {
      output += fmt::format("\\u{:04x}", text[++i] & 0xFF);
    } else if (character == '"' || character == '\\') {
      output += {'\\', character};
    } else if (character == '\n') {
      output += "\\n";
    } else if (absl::ascii_iscntrl(character)) {
      output += fmt::format("\\u{:04x}", static_cast<int>(character));
    } else {
      output += character;
    }
  }
  output += '"';
}

template <typename Number>
void AppendShortest(Number number, std::string& output) {
  char digits[32];
  output.append(digits, fmt::format_to(digits, FMT_COMPILE("{}"), number));
}

// JsonSyntax and YamlSyntax define how each format writes scalars.
struct JsonSyntax {
  static constexpr std::string_view kSeparator = ",";
  static void AppendString(std::string_view text, std::string& output) {
    AppendQuoted(text, output);
  }
  static void AppendDouble(double number, std::string& output) {
    if (!std::isfinite(number)) {
      output += "null";
    } else {
      AppendShortest(number + 0.0, output);  // Adding zero turns -0 into 0.
    }
  }
};

struct YamlSyntax {
  static constexpr std::string_view kSeparator = ", ";
  static void AppendString(std::string_view text, std::string& output) {
    const auto is_plain_character = [](char c) {
      return absl::ascii_isalnum(c) || c == '_' || c == '-';
    };
    const std::string lowercase = absl::AsciiStrToLower(std::string(text));
    const bool is_reserved = lowercase == "null" || lowercase == "true" || lowercase == "false" ||
                             lowercase == "yes" || lowercase == "no" || lowercase == "on" ||
                             lowercase == "off";
    if (is_reserved || !absl::ascii_isalpha(lowercase[0]) ||
        !std::ranges::all_of(text, is_plain_character)) {
      AppendQuoted(text, output);
    } else {
      output += text;
    }
  }
  static void AppendDouble(double number, std::string& output) {
    if (!std::isfinite(number)) {
      output += std::isnan(number) ? ".nan" : (number > 0 ? ".inf" : "-.inf");
      return;
    }
    std::string digits = FormatJsonNumber(number);
    // YAML 1.1, which PyYAML implements, parses 1e-05 as a string, so write 1.0e-05.
    const size_t index = digits.find_first_of(".e");
    if (index != std::string::npos && digits[index] == 'e') digits.insert(index, ".0");
    output += digits;
  }
};

template <typename Syntax, typename AppendItem>
void AppendList(size_t size, std::string& output, const AppendItem& append_item) {
  output += '[';
  for (size_t i = 0; i < size; ++i) {
    if (i > 0) output += Syntax::kSeparator;
    append_item(i);
  }
  output += ']';
}

template <typename Syntax>
void AppendNumbers(std::span<const double> numbers, std::string& output) {
  AppendList<Syntax>(numbers.size(), output,
                     [&](size_t i) { Syntax::AppendDouble(numbers[i], output); });
}

// One field of a message. `index` is ignored unless the field is repeated.
struct FieldView {
  template <typename Value>
  Value GetValue(Value (Reflection::*get_singular)(const Message&, const FieldDescriptor*) const,
                 Value (Reflection::*get_repeated)(const Message&, const FieldDescriptor*, int)
                     const,
                 int index) const {
    return field.is_repeated() ? (reflection.*get_repeated)(message, &field, index)
                               : (reflection.*get_singular)(message, &field);
  }
  const Message& GetSubmessage(int index) const {
    return field.is_repeated() ? reflection.GetRepeatedMessage(message, &field, index)
                               : reflection.GetMessage(message, &field);
  }
  int size() const { return reflection.FieldSize(message, &field); }
  bool IsSet() const {
    return field.is_repeated() ? size() > 0 : reflection.HasField(message, &field);
  }

  const Message& message;
  const FieldDescriptor& field;
  const Reflection& reflection = *message.GetReflection();
};

template <typename Syntax>
void AppendScalar(const FieldView& view, int i, std::string& output) {
  using R = Reflection;
  switch (view.field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return Syntax::AppendDouble(view.GetValue(&R::GetDouble, &R::GetRepeatedDouble, i), output);
    case FieldDescriptor::CPPTYPE_INT32:
      return AppendShortest(view.GetValue(&R::GetInt32, &R::GetRepeatedInt32, i), output);
    case FieldDescriptor::CPPTYPE_INT64:
      return AppendShortest(view.GetValue(&R::GetInt64, &R::GetRepeatedInt64, i), output);
    case FieldDescriptor::CPPTYPE_UINT32:
      return AppendShortest(view.GetValue(&R::GetUInt32, &R::GetRepeatedUInt32, i), output);
    case FieldDescriptor::CPPTYPE_UINT64:
      return AppendShortest(view.GetValue(&R::GetUInt64, &R::GetRepeatedUInt64, i), output);
    case FieldDescriptor::CPPTYPE_BOOL:
      return AppendShortest(view.GetValue(&R::GetBool, &R::GetRepeatedBool, i), output);
    case FieldDescriptor::CPPTYPE_STRING:
      return Syntax::AppendString(view.GetValue(&R::GetString, &R::GetRepeatedString, i), output);
    case FieldDescriptor::CPPTYPE_ENUM: {
      // A newer server may send an enum value that is unknown here.
      const int number = view.GetValue(&R::GetEnumValue, &R::GetRepeatedEnumValue, i);
      const auto* value = view.field.enum_type()->FindValueByNumber(number);
      return Syntax::AppendString(value != nullptr ? GetShortName(*value) : std::to_string(number),
                                  output);
    }
    default:
      output += "null";
  }
}

const v1::Matrix* AsMatrix(const Message& message) {
  const bool is_matrix = message.GetDescriptor() == v1::Matrix::descriptor();
  return is_matrix ? static_cast<const v1::Matrix*>(&message) : nullptr;
}

// Derived from `values`, because the `rows` field may be inconsistent with it.
size_t CountCompleteRows(const v1::Matrix& matrix) {
  return matrix.columns() == 0 ? 0 : matrix.values_size() / matrix.columns();
}

std::span<const double> GetRow(const v1::Matrix& matrix, size_t row) {
  return {matrix.values().data() + row * matrix.columns(), matrix.columns()};
}

bool IsIncludedInJson(const FieldView& view) {
  if (view.IsSet()) return true;
  const FieldDescriptor& field = view.field;
  if (field.containing_type() == v1::Decision::descriptor()) {
    if (field.number() <= v1::Decision::kCovarianceFieldNumber) return true;
    if (field.number() == v1::Decision::kErrorCodeFieldNumber) return false;
  }
  if (field.is_repeated()) return field.message_type() != nullptr;
  return !field.has_presence() && field.enum_type() == nullptr &&
         field.cpp_type() != FieldDescriptor::CPPTYPE_STRING;
}

void AppendJson(const Message& message, std::string& output) {
  if (const v1::Matrix* matrix = AsMatrix(message)) {
    return AppendList<JsonSyntax>(CountCompleteRows(*matrix), output, [&](size_t i) {
      AppendNumbers<JsonSyntax>(GetRow(*matrix, i), output);
    });
  }
  output += '{';
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int field_index = 0; field_index < type.field_count(); ++field_index) {
    const FieldView view{message, *type.field(field_index)};
    if (!IsIncludedInJson(view)) continue;
    output.append(output.back() == '{' ? "\"" : ",\"")
        .append(GetFieldKey(view.field))
        .append("\":");
    const auto append_element = [&](int i) {
      if (view.field.message_type() == nullptr) return AppendScalar<JsonSyntax>(view, i, output);
      AppendJson(view.GetSubmessage(i), output);
    };
    view.field.is_repeated() ? AppendList<JsonSyntax>(view.size(), output, append_element)
                             : append_element(0);
  }
  output += '}';
}

// `line_prefix` is a newline followed by the indentation.
void AppendYamlMatrix(const v1::Matrix& matrix, const std::string& line_prefix,
                      std::string& output) {
  const size_t row_count = CountCompleteRows(matrix);
  if (row_count == 0) output += " []";
  for (size_t i = 0; i < row_count; ++i) {
    output += row_count == 1 ? " " : line_prefix + "- ";
    AppendNumbers<YamlSyntax>(GetRow(matrix, i), output);
  }
}

// `first_prefix` precedes the first key, and `line_prefix` precedes the others.
void AppendYaml(const Message& message, std::string first_prefix, const std::string& line_prefix,
                std::string& output) {
  if (const v1::Matrix* matrix = AsMatrix(message))
    return AppendYamlMatrix(*matrix, line_prefix, output);
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  if (fields.empty()) output += " {}";
  const std::string nested_prefix = line_prefix + "  ";
  for (const FieldDescriptor* field : fields) {
    const FieldView view{message, *field};
    output += std::exchange(first_prefix, line_prefix) + GetFieldKey(*field) + ":";
    if (field->message_type() == nullptr) {
      const auto append_element = [&](int i) { AppendScalar<YamlSyntax>(view, i, output); };
      output += ' ';
      field->is_repeated() ? AppendList<YamlSyntax>(view.size(), output, append_element)
                           : append_element(0);
    } else if (!field->is_repeated()) {
      AppendYaml(view.GetSubmessage(0), nested_prefix, nested_prefix, output);
    } else {
      for (int i = 0; i < view.size(); ++i) {
        output += nested_prefix + "-";
        AppendYaml(view.GetSubmessage(i), " ", nested_prefix + "  ", output);
      }
    }
  }
}

}  // namespace

std::string ToJson(const Message& message) {
  std::string output;
  output.reserve(512);
  AppendJson(message, output);
  return output;
}

std::string ToYaml(const Message& message) {
  std::string output;
  AppendYaml(message, "\n", "\n", output);
  return output.substr(1) + '\n';
}

std::string FormatJsonString(std::string_view text) {
  std::string output;
  AppendQuoted(text, output);
  return output;
}

std::string FormatJsonNumber(double number) {
  std::string output;
  JsonSyntax::AppendDouble(number, output);
  return output;
}

std::string FormatJsonNumbers(std::span<const double> numbers) {
  std::string output;
  AppendNumbers<JsonSyntax>(numbers, output);
  return output;
}

}  // namespace fpd::text
