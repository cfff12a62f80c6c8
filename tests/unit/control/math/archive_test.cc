#include "server/control/math/archive.h"

#include <gtest/gtest.h>

#include <utility>

#include "tests/support/control/matrix_helpers.h"

namespace fpd::control {
namespace {

struct ExampleState : Serializable {
  void SerializeState(Archive& archive) override {
    archive.SerializeField("example.matrix", matrix);
    archive.SerializeField("example.vector", vector);
    archive.SerializeField("example.count", count);
    archive.SerializeField("example.flag", flag);
  }

  Matrix matrix;
  Vector vector;
  int count = 0;
  bool flag = false;
};

Archive::Entries SaveExampleState() {
  ExampleState state;
  state.matrix = Matrix{{1, 2, 3}, {4, 5, 6}};
  state.count = -7;
  state.flag = true;
  Archive archive;
  state.SerializeState(archive);
  EXPECT_TRUE(archive.status().ok()) << archive.status();
  return archive.entries();
}

TEST(Archive, RestoresEveryFieldIncludingEmptyOnes) {
  Archive archive(SaveExampleState());
  ExampleState state;
  state.vector = MakeVector({1});
  state.SerializeState(archive);
  EXPECT_TRUE(archive.status().ok()) << archive.status();
  EXPECT_TRUE(IsNear(state.matrix, Matrix{{1, 2, 3}, {4, 5, 6}}, 0));
  EXPECT_EQ(state.vector.size(), 0);
  EXPECT_EQ(state.count, -7);
  EXPECT_TRUE(state.flag);
}

TEST(Archive, ReportsTheFirstMissingKeyAndLeavesLaterFieldsUnchanged) {
  Archive::Entries entries = SaveExampleState();
  entries.erase("example.vector");
  entries.erase("example.flag");
  Archive archive(std::move(entries));
  ExampleState state;
  state.SerializeState(archive);
  EXPECT_EQ(archive.status(),
            absl::DataLossError("required checkpoint key 'example.vector' is missing"));
  EXPECT_EQ(state.count, 0);
}

TEST(Archive, ReportsAScalarOfTheWrongSize) {
  Archive::Entries entries = SaveExampleState();
  entries["example.count"] = {2, 1, {1, 2}};
  Archive archive(std::move(entries));
  ExampleState state;
  state.SerializeState(archive);
  EXPECT_EQ(archive.status(),
            absl::DataLossError("checkpoint key 'example.count' has 2 values; expected 1"));
  EXPECT_EQ(state.count, 0);
}

TEST(Archive, IgnoresUnknownKeys) {
  Archive::Entries entries = SaveExampleState();
  entries["example.unknown"] = {1, 1, {1}};
  Archive archive(std::move(entries));
  ExampleState().SerializeState(archive);
  EXPECT_TRUE(archive.status().ok()) << archive.status();
}

}  // namespace
}  // namespace fpd::control
