// Fuzzes the spec parser, the YAML printer, and the validation of an environment and its ideal.
#include <cstdint>
#include <string>
#include <string_view>

#include "fpd/v1/spec.pb.h"
#include "proto/text/read.h"
#include "proto/text/write.h"
#include "server/service/spec/ideal.h"
#include "server/service/spec/validated_environment.h"
#include "tests/fuzz/invariant.h"

namespace fpd::fuzz {
namespace {

void FuzzSpec(std::string_view input) {
  v1::Spec spec;
  if (!text::ParseMessage(input, spec).ok()) return;

  const std::string yaml = text::ToYaml(spec);
  v1::Spec reparsed;
  CheckInvariant(text::ParseMessage(yaml, reparsed).ok() && text::ToYaml(reparsed) == yaml,
                 "a spec survives a round trip through YAML", yaml);

  if (const auto environment = service::ValidateEnvironment(spec.environment()); environment.ok()) {
    service::ValidateIdeal(spec.ideal(), *environment).IgnoreError();
  }
}

}  // namespace
}  // namespace fpd::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fpd::fuzz::FuzzSpec({reinterpret_cast<const char*>(data), size});
  return 0;
}
