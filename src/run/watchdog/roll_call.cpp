#include "src/run/watchdog/roll_call.hpp"

#include "collectives/world/launch.hpp"
#include "src/records/record_line.hpp"

namespace clusterstress {
namespace {

// A rank's place in the relay tree.
struct RelayPost {
  std::optional<int> relay;
  std::string relay_host;
  std::vector<int> reporters;

  void fields(FieldTable& table) {
    table("relay", relay);
    table("relay_host", relay_host);
    table("reporters", reporters);
  }
};

std::vector<std::string> posts_in(const RelayTree& tree, const std::vector<std::string>& hosts) {
  std::vector<RelayPost> posts(hosts.size());
  for (int rank = 1; rank < std::ssize(hosts); ++rank) {
    const int relay = tree.relays[rank];
    posts[rank].relay = relay;
    posts[rank].relay_host = hosts[relay];
    posts[relay].reporters.push_back(rank);
  }
  std::vector<std::string> messages(posts.size());
  std::ranges::transform(posts, messages.begin(), to_message<RelayPost>);
  return messages;
}

// The start of a letter. The digest's overdue ranks follow it.
struct Notice {
  RankHeard sender;
  double idle_s = 0;
  int abandoned_step = 0;
};

}  // namespace

void RollCall::open(const Group& everyone) {
  const std::vector<std::string> hosts = everyone.gather(host_name());
  RelayTree tree(hosts);
  const auto post = from_message<RelayPost>(everyone.scatter(posts_in(tree, hosts)));
  if (everyone.size() > 1) mailbox_.emplace(everyone);
  rank_ = everyone.rank();

  const std::lock_guard lock(mutex_);
  relay_heard_s_ = listened_s_ = vitals_.now();
  tree_ = std::move(tree);
  book_.emplace(rank_, post.reporters, deadlines_, listened_s_);
  if (post.relay) relay_ = Relay{{.rank = *post.relay}, post.relay_host};
}

void RollCall::close() {
  if (mailbox_) {
    std::vector<int> partners = book_->reporters();
    if (relay_) partners.push_back(relay_->heard.rank);
    mailbox_->take_leave_of(partners);
  }
  mailbox_.reset();
  const std::lock_guard lock(mutex_);
  book_.reset();
  relay_.reset();
}

void RollCall::tick() {
  const double now_s = vitals_.now();
  if (!mailbox_ || now_s == listened_s_) return;
  while (const std::optional<Mailbox::Letter> letter = mailbox_->receive()) take(*letter, now_s);

  const int abandoned_step = abandoned_step_;
  const bool has_news = std::exchange(announced_step_, abandoned_step) != abandoned_step;
  if (has_news) {
    for (const int reporter : book_->reporters()) send(reporter, answer());
  }
  if (relay_ && (has_news || now_s >= next_call_s_)) {
    send(relay_->heard.rank, book_->digest(vitals_.condition(), now_s));
    next_call_s_ = now_s + deadlines_.call;
  }
  const std::lock_guard lock(mutex_);
  listened_s_ = now_s;
}

void RollCall::take(const Mailbox::Letter& letter, double now_s) {
  const Notice notice = unpack<Notice>(letter.text.substr(0, sizeof(Notice))).at(0);
  abandon(notice.abandoned_step);
  const bool is_an_answer = relay_ && letter.sender == relay_->heard.rank;
  if (!is_an_answer) send(letter.sender, answer());

  const std::lock_guard lock(mutex_);
  if (is_an_answer) {
    relay_->heard = notice.sender;
    relay_heard_s_ = now_s;
  } else {
    book_->take({notice.sender, notice.idle_s, unpack<RankHeard>(letter.text.substr(sizeof(Notice)))}, now_s);
  }
}

void RollCall::send(int receiver, const BranchDigest& digest) {
  const Notice notice{digest.sender, digest.idle_s, abandoned_step_};
  mailbox_->send(receiver, pack(std::vector{notice}) + pack(digest.overdue));
}

void RollCall::abandon(int step) {
  for (int known = abandoned_step_; known < step && !abandoned_step_.compare_exchange_weak(known, step);) {
  }
}

std::vector<RankHeard> RollCall::every_rank() const {
  const std::lock_guard lock(mutex_);
  if (!book_ || relay_) return {};
  return book_->every_rank(tree_, vitals_.condition(), listened_s_);
}

std::optional<RollCall::Relay> RollCall::relay() const {
  const std::lock_guard lock(mutex_);
  std::optional<Relay> relay = relay_;
  if (relay) relay->heard.silent_s = std::max(0.0, listened_s_ - relay_heard_s_);
  return relay;
}

}  // namespace clusterstress
