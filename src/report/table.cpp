#include "src/report/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "src/report/wording.hpp"

namespace clusterstress {
namespace {

constexpr std::string_view gutter = "  ";

std::vector<std::size_t> column_widths(const std::vector<Table::Row>& rows, std::size_t columns) {
  std::vector<std::size_t> widths(columns);
  for (const Table::Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  while (std::accumulate(widths.begin(), widths.end(), gutter.size() * (columns - 1)) > page_columns) {
    --*std::max_element(widths.begin(), widths.end());
  }
  return widths;
}

std::string cell_text(const std::string& cell, std::size_t width, char alignment) {
  std::size_t cut = width - 2;
  while (cell.size() > width && cut > 0 && (cell[cut] & 0xC0) == 0x80) --cut;  // Not inside a UTF-8 character.
  const std::string shown = printable(cell.size() > width ? cell.substr(0, cut) + ".." : cell);
  const std::string padding(width - shown.size(), ' ');
  return alignment == 'r' ? padding + shown : shown + padding;
}

}  // namespace

std::string table_text(const Table& table) {
  if (table.rows.empty()) return "";
  std::vector<Table::Row> rows{table.header};
  rows.front().front() = table.title;
  for (const Table::Row& row : table.rows) rows.emplace_back(row).front().insert(0, gutter);

  const std::vector<std::size_t> widths = column_widths(rows, table.header.size());
  std::string text = "\n";
  for (const Table::Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line.append(cell_text(row[column], widths[column], table.alignment[column])).append(gutter);
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }
  for (const std::string& note : table.notes) text += paragraph(gutter, note);
  return text;
}

}  // namespace clusterstress
