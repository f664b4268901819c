#include "collectives/world/mailbox.hpp"

#include <boost/mpi/communicator.hpp>

#include <thread>

#include "base/narrow.hpp"

namespace clusterstress {
namespace {

constexpr int letter_tag = 2;
constexpr int most_outgoing_to_a_rank = 8;

}  // namespace

struct Mailbox::Parcel {
  int receiver;
  std::string text;
  MPI_Request request = MPI_REQUEST_NULL;
};

// Errors are ignored throughout: a rank that cannot be reached shows as silence, which is what the caller watches for.
Mailbox::Mailbox(const Group& group) : group_(group), outgoing_(std::make_unique<std::list<Parcel>>()) {}

Mailbox::~Mailbox() {
  static std::list<Parcel> undelivered;  // MPI may still read these.
  undelivered.splice(undelivered.end(), *outgoing_);
}

void Mailbox::send(int receiver, std::string text) {
  if (outgoing_counts_[receiver] < most_outgoing_to_a_rank) post(receiver, std::move(text));
}

// Letters arrive in order, so an empty one from each partner shows that no more will.
void Mailbox::take_leave_of(const std::vector<int>& partners) {
  for (const int partner : partners) post(partner, "");
  while (farewells_ < partners.size() || !outgoing_->empty()) {
    if (!receive()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void Mailbox::post(int receiver, std::string text) {
  ++outgoing_counts_[receiver];
  Parcel& parcel = outgoing_->emplace_back(Parcel{receiver, std::move(text)});
  MPI_Isend(parcel.text.data(), narrow<int>(parcel.text.size()), MPI_CHAR, receiver, letter_tag, group_.mpi(),
            &parcel.request);
}

std::optional<Mailbox::Letter> Mailbox::receive() {
  // A probe that finds nothing moves messages along, so only a second one can see what has just arrived.
  int arrived = 0;
  MPI_Status status{};
  for (int probes = 0; probes < 4 && arrived == 0; ++probes) {
    MPI_Iprobe(MPI_ANY_SOURCE, letter_tag, group_.mpi(), &arrived, &status);
  }
  if (arrived == 0) {
    outgoing_->remove_if([this](Parcel& parcel) {
      int left = 0;
      MPI_Test(&parcel.request, &left, MPI_STATUS_IGNORE);
      outgoing_counts_[parcel.receiver] -= left;
      return left != 0;
    });
    return std::nullopt;
  }

  // A short message arrives whole, so this does not wait for its sender.
  int size = 0;
  MPI_Get_count(&status, MPI_CHAR, &size);
  Letter letter{status.MPI_SOURCE, std::string(static_cast<std::size_t>(size), '\0')};
  MPI_Recv(letter.text.data(), size, MPI_CHAR, letter.sender, letter_tag, group_.mpi(), MPI_STATUS_IGNORE);
  if (size > 0) return letter;
  ++farewells_;
  return receive();
}

}  // namespace clusterstress
