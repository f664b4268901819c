#pragma once

#include <string>
#include <vector>

namespace clusterstress {

// What the text and the page both show.
struct Table {
  using Row = std::vector<std::string>;

  std::string title;
  std::string alignment;  // 'l' or 'r' for each column.
  Row header;             // In text, the title stands in the first column's place.
  std::vector<Row> rows;
  std::vector<std::string> notes;
};

// A blank line and aligned columns, or nothing for a table without rows. Cells are cut short to fit the page.
std::string table_text(const Table& table);

}  // namespace clusterstress
