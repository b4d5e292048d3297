#include "tune/table.h"

#include <gmock/gmock.h>

#include <cmath>

#include "raddle/error.h"

namespace raddle::tune {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view example = R"(device A card, 8 compute units, sm_1

[one kind]
16 16: small | middle +1% | large +40%
256 256: large | middle +9% | small failed

[other kind]
64 64: middle | small +2%
)";

TEST(Table, TheNearestEntryOfTheKindAnswers) {
  const Table table(example);
  const Names names = {"small", "middle", "large"};
  EXPECT_EQ(table.choose({"one kind", {16, 16}}, names), 0);
  EXPECT_EQ(table.choose({"one kind", {40, 64}}, names), 0);
  EXPECT_EQ(table.choose({"one kind", {100, 64}}, names), 2);
  EXPECT_EQ(table.choose({"other kind", {16, 16}}, names), 1);
}

TEST(Table, LeavesWhatIsFarFromEveryEntryToTrials) {
  const Table table(example);
  const Names names = {"small", "middle", "large"};
  EXPECT_EQ(table.choose({"one kind", {1024, 256}}, names), 2);
  EXPECT_EQ(table.choose({"one kind", {1025, 256}}, names), std::nullopt);
  EXPECT_EQ(table.choose({"one kind", {16, 256}}, names), std::nullopt);
  EXPECT_EQ(table.choose({"one kind", {16}}, names), std::nullopt);
  EXPECT_EQ(table.choose({"third kind", {16, 16}}, names), std::nullopt);
}

TEST(Table, ChoosesOnlyAmongCandidatesThatItCompared) {
  const Table table(example);
  const Signature large{"one kind", {256, 256}};
  EXPECT_EQ(table.choose(large, Names{"small", "middle"}), 1);
  EXPECT_EQ(table.choose(large, Names{"middle", "new", "large"}), 2);
  EXPECT_EQ(table.choose(large, Names{"new", "middle", "large"}), std::nullopt);
  EXPECT_EQ(table.choose(large, Names{"middle", "new"}), std::nullopt);
}

TEST(Table, AGainWithinTheNoiseDoesNotDisplaceTheHeuristic) {
  const Table table(example);
  EXPECT_EQ(table.choose({"one kind", {16, 16}}, Names{"middle", "small"}), 0);
  EXPECT_EQ(table.choose({"other kind", {64, 64}}, Names{"small", "middle"}), 1);
}

TEST(Table, AProductNeedsMoreOfAGainFromAnEntryThatIsFurtherOff) {
  const Table table(example);
  const Names names = {"middle", "large"};
  EXPECT_EQ(table.choose({"one kind", {256, 256}, true}, names), 1);
  EXPECT_EQ(table.choose({"one kind", {512, 256}, true}, names), 0);
  EXPECT_EQ(table.choose({"one kind", {512, 256}, false}, names), 1);
}

TEST(Table, WritesWhatItReads) {
  Table table(DeviceInfo{.description = "A card", .compute_units = 8, .features = {"sm_1"}});
  const Names names = {"small", "middle", "large"};
  table.add({"other kind", {64, 64}}, Names{"small", "middle"}, std::array{1.02, 1.0});
  table.add({"one kind", {256, 256}}, names, std::array{HUGE_VAL, 2.18, 2.0});
  table.add({"one kind", {16, 16}}, names, std::array{1.0, 1.01, 1.4});
  EXPECT_EQ(table.to_text(), example);
  EXPECT_EQ(Table(example).to_text(), example);
}

TEST(Table, RefusesALineThatItCannotRead) {
  for (const char* lines : {"1 2: a | b +1%", "[k]\n1 0: a", "[k]\n1 x: a", "[k]\n1: a | b +much%"})
    EXPECT_THROW(Table{lines}, ValueError) << lines;
}

}  // namespace
}  // namespace raddle::tune
