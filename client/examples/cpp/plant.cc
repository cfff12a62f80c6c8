// A heater in a closed loop:  plant heater.yaml
// The room is colder than in the spec's model; offset-free control still reaches the setpoint.
#include <fpd/session.h>

#include <array>
#include <cmath>
#include <iostream>

int ReportError(const absl::Status& status) {
  std::cerr << status << '\n';
  return 1;
}

int main(int argc, char** argv) {
  using namespace std::chrono_literals;

  const auto client = fpd::Client::Connect();  // Connects to FPD_SERVER.
  if (!client.ok()) return ReportError(client.status());
  const auto spec = client->ReadSpecFile(argc > 1 ? argv[1] : "heater.yaml");
  if (!spec.ok()) return ReportError(spec.status());
  // If a response takes over a second, the client decides locally and reports the step later.
  auto session = fpd::Session::Open(*client, *spec, /*name=*/"", {.deadline = 1s});
  if (!session.ok()) return ReportError(session.status());

  double temperature = 15;
  for (int step = 0; step < 300; ++step) {
    const auto decision = session->Step(std::array{temperature});
    if (!decision.ok()) return ReportError(decision.status());
    const double power = decision->action(0);
    if (step % 30 == 0) std::cout << temperature << " °C, power " << power << "%\n";
    temperature += 0.05 * (15 - temperature) + 0.03 * power;
  }
  if (const absl::Status close_status = session->Close(); !close_status.ok()) {
    return ReportError(close_status);
  }
  return std::abs(temperature - 45) < 0.5 ? 0 : 1;
}
