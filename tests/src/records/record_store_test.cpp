#include "src/records/record_store.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "src/records/json_text.hpp"
#include "src/records/record_line.hpp"

namespace clusterstress {
namespace {

// Enough to use up the patterns and to fill several blocks, with some that are longer than a block.
std::vector<Measurement> varied_measurements() {
  const std::vector<double> times{0, 0.001, 106.2, 1.0 / 3, -1, -0.0, 1e12, std::nan("")};
  std::vector<Measurement> all;
  for (int i = 0; i < 3000; ++i) {
    Fields labels{{"port", i % 7}, {"peer", i % 5 == 0 ? "" : std::to_string(i)}};
    if (i % 3 == 0) labels.set({"note", std::string(i % 1000 == 999 ? 70'000 : i % 200, 'x')});
    if (i % 11 == 0) labels = {};
    const Origin origin{i % 2 == 0 ? "burn" : "links", "node" + std::to_string(i / 8), i - 1, i % 4, times[i % 8]};
    all.push_back({origin, "rate", i / 7.0, i % 9 == 0 ? "" : "GB/s", labels});
  }
  return all;
}

void expect_to_hold(const RecordStore& store, const std::vector<Measurement>& expected) {
  ASSERT_EQ(store.size(), expected.size());
  auto sent = expected.begin();
  for (const PackedRecord& in_turn : store) {
    const PackedRecord got = store.at(in_turn.place);
    ASSERT_EQ(std::tie(got.check, got.host, got.rank, got.cycle, got.value, got.unit),
              std::tie(sent->check, sent->host, sent->rank, sent->cycle, sent->value, sent->unit));
    ASSERT_EQ(std::bit_cast<std::uint64_t>(got.time_s), std::bit_cast<std::uint64_t>(sent->time_s));
    ASSERT_EQ(got.fields(), sent->labels);
    ++sent;
  }
}

void add_to(RecordStore& store, const Record& record) { store.add(view_of(record), *view_of(record).fields); }

RecordStore store_of(const std::vector<Measurement>& measurements) {
  RecordStore store(std::make_shared<NameTable>());
  for (const Measurement& each : measurements) add_to(store, each);
  return store;
}

TEST(RecordStore, GivesBackExactlyWhatItWasGiven) {
  expect_to_hold(store_of(varied_measurements()), varied_measurements());
}

TEST(RecordStore, APartOfItHoldsJustThatPhaseAndCanGrow) {
  std::vector<Measurement> expected = varied_measurements();
  RecordStore part = store_of(expected).only([](std::string_view /*check*/, int cycle) { return cycle == 3; });
  std::erase_if(expected, [](const Measurement& each) { return each.cycle != 3; });
  add_to(part, expected.emplace_back(varied_measurements().at(2001)));
  expect_to_hold(part, expected);
}

TEST(RecordStore, TakesOverTheRecordsOfOthersWithTheirOwnNamesAndPatterns) {
  std::vector<Measurement> expected = varied_measurements();
  RecordStore whole(std::make_shared<NameTable>());
  for (auto part = expected.begin(); part != expected.end(); part += 500) {
    whole.add_all(store_of({part, part + 500}), [](PackedRecord& record) { return ++record.cycle != 2; });
  }
  for (Measurement& each : expected) ++each.cycle;
  std::erase_if(expected, [](const Measurement& each) { return each.cycle == 2; });
  expect_to_hold(whole, expected);
}

TEST(RecordStore, WorkThatIsSharedByPatternStillFitsEachRecord) {
  const RecordStore store = store_of(varied_measurements());
  PerPattern<Fields> known;
  for (const PackedRecord& record : store) {
    ASSERT_EQ(known.of(record, [&] { return record.fields(); }), record.fields());
  }
}

TEST(PlainJsonLetters, EndAtTheFirstThatNeedsCare) {
  for (int byte = 0; byte < 256; ++byte) {
    const bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    for (std::size_t place = 0; place < 19; ++place) {
      std::string text = " !#~[] !#~[] !#~[] ";
      text[place] = static_cast<char>(byte);
      ASSERT_EQ(plain_json_letters(text), is_plain ? text.size() : place) << byte << " at " << place;
    }
  }
}

// A blank at the start sends a line to the general parser.
TEST(RecordLine, ReadsAlikeByTheQuickWayAndTheGeneralOne) {
  const auto again = [](const std::string& text) {
    const std::optional<Record> record = parse_record(text);
    return record ? to_line(*record) : "damaged";
  };
  const Origin origin{"burn", "node1", 13, 2, 106.25};
  for (const Record& record : {Record(Fact{origin, "note", {{"a", 1}, {"b", ""}}}), Record(Fact{origin, "empty", {}}),
                               Record(Measurement{origin, "rate", 1.5e-7, "GB/s", {{"a", "x"}}})}) {
    const std::string line(trim(to_line(record)));
    EXPECT_EQ(again(line), line + '\n');
    for (std::size_t place = 0; place < line.size(); ++place) {
      EXPECT_EQ(again(line.substr(0, place)), "damaged");
      for (const char letter : std::string_view(R"("\,:{}-x7)")) {
        std::string changed = line;
        changed[place] = letter;
        EXPECT_EQ(again(changed), again(' ' + changed)) << changed;
      }
    }
  }
}

}  // namespace
}  // namespace clusterstress
