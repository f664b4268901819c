#include "base/errors.hpp"
#include "base/random.hpp"
#include "tests/support/fixtures.hpp"
#include "topology/device/team.hpp"

namespace clusterstress {
namespace {

using AnyDevice = DeviceTest;
ON_HOST_AND_GPU(AnyDevice);

TEST_P(AnyDevice, WritesThePatternThatTheHostComputes) {
  constexpr std::size_t words = 100'003;
  const Buffer memory = device().allocate(words * 8);
  const Buffer copy = device().allocate_staging(words * 8);
  const auto queue = device().make_queue();
  queue->write_pattern(memory.bytes(), 7);
  queue->copy(copy.data(), memory.data(), words * 8);
  EXPECT_FALSE(queue->check_pattern(memory.bytes(), 7, monitor));
  for (std::size_t i = 0; i < words; ++i) ASSERT_EQ(copy.data<std::uint64_t>()[i], random_word(7, i));
  EXPECT_EQ(queue->check_pattern(memory.bytes(), 8, monitor).count, words);
}

TEST_P(AnyDevice, LocatesOneFlippedBit) {
  const Buffer memory = device().allocate(MiB);
  const auto queue = device().make_queue();
  DamagingMonitor drill({.flip = 1});
  queue->write_pattern(memory.bytes(), 7);
  offer_to_drill(drill, "", *queue, memory.bytes());
  const Mismatch mismatch = queue->check_pattern(memory.bytes(), 7, monitor);
  EXPECT_EQ(mismatch.count, 1U);
  EXPECT_EQ(mismatch.position, MiB / 16);
  EXPECT_EQ(mismatch.flipped_bits(), 1U);
}

TEST_P(AnyDevice, OneQueueFollowsAnother) {
  const Buffer memory = device().allocate(256 * MiB);
  const auto first = device().make_queue();
  const auto second = device().make_queue(Priority::high);
  const auto start = first->mark();
  first->fill(memory.bytes(), 0);
  first->write_pattern(memory.bytes(), 3);
  const auto end = first->mark();
  second->follow(*end);
  EXPECT_FALSE(second->check_pattern(memory.bytes(), 3, monitor));
  ASSERT_TRUE(end->reached());
  EXPECT_GT(end->since(*start).count(), 0);
}

TEST_P(AnyDevice, RefusesMoreMemoryThanItHasAndCarriesOn) {
  EXPECT_THROW(device().allocate(std::size_t{1} << 50), OutOfMemory);
  const std::size_t before = device().free_bytes();
  const Buffer memory = device().allocate(64 * MiB);
  EXPECT_LT(device().free_bytes(), before);
}

TEST(Team, RethrowsAMembersFailure) {
  Monitor monitor;
  const auto fail = [](std::size_t /*member*/) { throw DeviceError("planted"); };
  EXPECT_THROW(run_on_each_cpu({sched_getcpu()}, monitor, "a test", fail), DeviceError);
}

}  // namespace
}  // namespace clusterstress
