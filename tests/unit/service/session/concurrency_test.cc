// Concurrent operations on sessions. These tests find the most under ThreadSanitizer.
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <string>
#include <thread>
#include <vector>

#include "tests/unit/service/session/fixture.h"

namespace fpd::service {
namespace {

TEST(ConcurrencyTest, NoStepIsLostDuringPublishingReadingAndEviction) {
  constexpr int kStepCount = 150;
  const std::vector<std::string> options = {
      "{strategy: exact}", "{strategy: exact, durability: deferred}", "{strategy: adaptive}",
      "{strategy: replay}", "{strategy: lazy, durability: deferred}"};
  TestService service(
      {.idle_timeout = std::chrono::seconds(0)});  // Each sweep evicts every session.
  for (size_t i = 0; i < options.size(); ++i) {
    RequireOk(service.OpenSession(std::to_string(i), MakeSpec(options[i])));
  }

  std::atomic<int64_t> published_version = 1;
  std::jthread publisher([&](const std::stop_token& stop) {
    ServiceContext& context = service.context();
    while (!stop.stop_requested()) {
      const auto result = context.catalog.ApplySpec(MakeSpec("{}", 1.0 + published_version), {});
      published_version = result.value().ideal->message.version();
      EXPECT_TRUE(context.session_manager.GetSession("e", "0").ok());
      EXPECT_FALSE(context.FormatMetrics().empty());
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  });
  {
    std::vector<std::jthread> clients;
    clients.reserve(options.size());
    for (size_t i = 0; i < options.size(); ++i) {
      clients.emplace_back([&, name = std::to_string(i)] {
        StepProcessor stream = service.OpenStream();
        double x = 1;
        for (int step = 0; step < kStepCount; ++step) {
          const int64_t min_version = published_version;
          const v1::Decision decision = SendStep(stream, MakeStep(name, step, x));
          ASSERT_EQ(decision.error(), "");
          EXPECT_GE(decision.ideal_version(), min_version) << decision.note();
          x = 0.9 * x + 0.5 * decision.action(0) + std::sin(step * step);
          std::this_thread::sleep_for(std::chrono::milliseconds(8));
        }
      });
    }
  }
  publisher = {};
  service.RestartService();
  EXPECT_EQ(service.context().catalog_service.GetEnvironment("e")->steps(),
            kStepCount * std::ssize(options));
}

TEST(ConcurrencyTest, CompetingStreamsNeverStoreTheSameStepTwice) {
  constexpr int kClientCount = 4;
  TestService service;
  RequireOk(service.OpenSession("s", MakeSpec()));
  std::atomic<int> accepted_count = 0;
  {
    std::vector<std::jthread> clients;
    clients.reserve(kClientCount);
    for (int i = 0; i < kClientCount; ++i) {
      clients.emplace_back([&, i] {
        for (int attempt = 0; attempt < 40; ++attempt) {
          StepProcessor stream = service.OpenStream();
          const int64_t next_step =
              service.context().session_manager.GetSession("e", "s")->session().next_step();
          accepted_count +=
              SendStep(stream, MakeStep("s", next_step, i + attempt / 64.0)).error().empty();
        }
      });
    }
  }
  EXPECT_GT(accepted_count, 0);
  EXPECT_EQ(service.context().catalog_service.GetEnvironment("e")->steps(), accepted_count);
}

}  // namespace
}  // namespace fpd::service
