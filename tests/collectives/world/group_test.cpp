#include <cmath>

#include "tests/support/fixtures.hpp"

namespace clusterstress {
namespace {

TEST(GroupOnRanks, Reduces) {
  const Group group = everyone();
  const int last = group.size() - 1;
  EXPECT_EQ(group.sum(group.rank()), last * group.size() / 2);
  EXPECT_EQ(group.min(group.rank() - 1), -1);
  EXPECT_TRUE(group.any(group.rank() == last));
  EXPECT_FALSE(group.all(group.rank() != last));
  EXPECT_TRUE(std::isnan(group.max(group.rank() == last ? std::nan("") : 1)));
}

TEST(GroupOnRanks, MovesTextsOfUnequalLength) {
  const Group group = everyone();
  const auto text_of = [](int rank) { return std::string(static_cast<std::size_t>(rank) * 100'000, 'a' + rank); };
  std::vector<std::string> texts(group.size());
  for (int rank = 0; rank < group.size(); ++rank) texts[rank] = text_of(rank);

  EXPECT_EQ(group.all_gather(text_of(group.rank())), texts);
  EXPECT_EQ(group.gather(text_of(group.rank())), group.leads() ? texts : std::vector<std::string>{});
  EXPECT_EQ(group.scatter(texts), text_of(group.rank()));
  EXPECT_EQ(group.broadcast(text_of(group.rank()), group.size() - 1), texts.back());
  const int partner = group.size() - 1 - group.rank();
  EXPECT_EQ(group.exchange(partner, text_of(group.rank())), text_of(partner));
}

TEST(GroupOnRanks, SubsetsKeepWorldRanks) {
  const Group group = everyone();
  const std::optional<Group> even = group.subset(group.rank() % 2 == 0);
  ASSERT_EQ(even.has_value(), group.rank() % 2 == 0);
  if (!even) return;
  EXPECT_EQ(even->rank(), group.rank() / 2);
  EXPECT_EQ(even->all_gather(even->world_rank()).back(), (group.size() - 1) / 2 * 2);
}

}  // namespace
}  // namespace clusterstress
