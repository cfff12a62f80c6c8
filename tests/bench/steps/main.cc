#include <absl/synchronization/mutex.h>

#include <string>
#include <vector>

#include "tests/bench/steps/step_tool.h"

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "echo") {
    fpd::bench::RunEchoServer(arguments.size() > 1 ? arguments[1] : "");
    return 0;
  }
  const fpd::bench::LoadConfig load{arguments.at(1),
                                    arguments.at(2),
                                    std::stoi(arguments.at(3)),
                                    std::stoi(arguments.at(4)),
                                    std::stod(arguments.at(5)),
                                    std::stod(arguments.at(6))};
  arguments[0] == "library" ? fpd::bench::GenerateLoadWithLibrary(load)
                            : fpd::bench::GenerateLoadWithStubs(load);
}
