#include "src/report/csv.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "src/records/json_text.hpp"
#include "src/report/buffered_file.hpp"
#include "src/report/repeated_text.hpp"

namespace clusterstress {
namespace {

// The column of each label, counted from the first label's.
using LabelColumns = std::map<std::string_view, std::size_t>;

LabelColumns label_columns(const Evidence& evidence) {
  LabelColumns columns;
  for (const auto& [check, metrics] : evidence.all_measurements()) {
    for (const auto& [metric, measurements] : metrics) {
      for (const auto& pattern : measurements.patterns()) {
        for (const auto& [key, value] : pattern->fields()) columns.try_emplace(key);
      }
    }
  }
  std::size_t next = 0;
  for (auto& [label, column] : columns) column = next++;
  return columns;
}

// Each after a comma, and then the end of the line.
std::string label_cells(std::span<const Fields::Entry> entries, const LabelColumns& columns) {
  std::vector<std::string_view> labels(columns.size());
  for (const auto& [key, value] : entries) labels[columns.at(key)] = value;
  std::string cells;
  for (const std::string_view label : labels) {
    cells += ',';
    if (!label.empty()) cells += csv_text(label);
  }
  cells += '\n';
  return cells;
}

void write_rows(const std::string& start, const RecordStore& measurements, const LabelColumns& columns,
                BufferedFile& file) {
  RepeatedText<std::string_view, csv_text> unit;
  RepeatedText<std::string_view, csv_text> host;
  RepeatedText<double, json_number> time;
  PerPattern<std::string> labels;
  FieldBuffer buffer;
  for (const PackedRecord& each : measurements) {
    std::string& row = file.text() += start;
    if (std::isfinite(each.value)) append_json_number(row, each.value);
    (row += ',') += unit.of(each.unit);
    (row += ',') += host.of(each.host);
    append_integer(row += ',', each.rank);
    append_integer(row += ',', each.cycle);
    (row += ',') += time.of(each.time_s);
    row += labels.of(each, [&] { return label_cells(each.entries(buffer), columns); });
  }
}

}  // namespace

std::string csv_text(std::string_view text) {
  std::string cell = printable(text);
  const std::string_view bare = trim(cell);
  if (bare.size() > 1 && std::string_view("=+-@").find(bare.front()) != std::string::npos)
    cell.insert(cell.begin(), '\'');
  // Some spreadsheets split at semicolons too.
  if (cell.find_first_of("\",;") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string csv_row(std::initializer_list<std::string_view> cells) {
  std::string row;
  for (const std::string_view cell : cells) row.append(csv_text(cell)) += ',';
  row.back() = '\n';
  return row;
}

void write_measurements_csv(const Evidence& evidence, AtomicFile& file) {
  const LabelColumns columns = label_columns(evidence);
  std::string header = "check,metric,value,unit,host,rank,cycle,time_s";
  for (const auto& [label, column] : columns) header.append(",").append(csv_text(label));
  file.write(header + '\n');

  BufferedFile rows(file);
  for (const auto& [check, metrics] : evidence.all_measurements()) {
    for (const auto& [metric, measurements] : metrics) {
      write_rows(fmt::format("{},{},", csv_text(check), csv_text(metric)), measurements, columns, rows);
    }
  }
  rows.flush();
}

}  // namespace clusterstress
