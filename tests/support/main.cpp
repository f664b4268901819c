#include <gtest/gtest.h>

#include "collectives/world/world.hpp"
#include "tests/support/fixtures.hpp"

namespace clusterstress {
namespace {

const World* running_world = nullptr;

}  // namespace

Group everyone() { return running_world->everyone(); }

}  // namespace clusterstress

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  clusterstress::Monitor monitor;
  const clusterstress::World world(monitor);
  clusterstress::running_world = &world;
  return RUN_ALL_TESTS();
}
