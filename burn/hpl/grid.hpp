#pragma once

#include <memory>

#include "burn/hpl/election.hpp"
#include "burn/hpl/layout.hpp"
#include "collectives/communicator/communicator.hpp"

namespace clusterstress::hpl {

// A group of ranks in P rows and Q columns.
struct Grid {
  // Collective. The group has P times Q members.
  Grid(const Group& group, Shape arrangement, Device& device, bool shared_gpus,
       std::optional<int> nccl_multiprocessors = {})
      : shape(arrangement),
        all(group),
        row_group(all.split(shape.row_of(all.rank()))),
        column_group(all.split(shape.column_of(all.rank()))),
        row(shape.columns > 1 ? make_communicator(row_group, device, shared_gpus, nccl_multiprocessors) : nullptr),
        column(shape.rows > 1 ? make_communicator(column_group, device, shared_gpus, nccl_multiprocessors) : nullptr),
        election(shape.rows > 1 ? std::make_unique<Election>(column_group) : nullptr) {}

  void check_health() const {
    if (row) row->check_health();
    if (column) column->check_health();
  }

  Referee referee(const Leaf& leaf) const {
    if (!election) return {};
    return [this, columns = leaf.entries.columns](Candidate& candidate) { election->decide(candidate, columns); };
  }

  Shape shape;
  Group all;
  Group row_group;
  Group column_group;
  std::unique_ptr<Communicator> row;     // Carries panels. Null where Q = 1.
  std::unique_ptr<Communicator> column;  // Carries pivot rows and swapped rows. Null where P = 1.
  std::unique_ptr<Election> election;    // Null where P = 1.
};

}  // namespace clusterstress::hpl
