#include "src/records/record.hpp"

namespace clusterstress {

Record RecordView::to_record() const {
  if (is_measurement) return Measurement{origin(), std::string(name), value, std::string(unit), *fields};
  return Fact{origin(), std::string(name), *fields};
}

RecordView view_of(const Record& record) {
  if (const Fact* const fact = std::get_if<Fact>(&record)) {
    return {{fact->check, fact->host, fact->rank, fact->cycle, fact->time_s}, fact->kind, &fact->fields};
  }
  const auto& number = std::get<Measurement>(record);
  const RecordHead head{number.check, number.host, number.rank, number.cycle, number.time_s, /*is_measurement=*/true,
                        number.value, number.unit};
  return {head, number.metric, &number.labels};
}

}  // namespace clusterstress
