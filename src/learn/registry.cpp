#include "anymat/learn.h"
#include "anymat/terminal.h"
#include "runtime/fail.h"

namespace anymat::learn {
namespace {

template <class T>
std::unique_ptr<Learner> make() {
  return std::make_unique<T>();
}

}  // namespace

const std::vector<LearnerKind>& learner_kinds() {
#define ANYMAT_ROW(command, Class, description) {command, #Class, description, make<Class>},
  static const std::vector<LearnerKind> kinds = {ANYMAT_LEARNERS(ANYMAT_ROW)};
#undef ANYMAT_ROW
  return kinds;
}

std::unique_ptr<Learner> make_learner(std::string_view kind) {
  for (const LearnerKind& row : learner_kinds()) {
    if (row.kind == kind) return row.make();
  }
  return nullptr;
}

std::unique_ptr<Learner> load(const std::filesystem::path& path) {
  const Record record = io::read_record(path);
  const std::string& kind = value_in<std::string>(record, "model");
  std::unique_ptr<Learner> learner = make_learner(kind);
  if (!learner) fail("'{}' holds a {}, which is no learner of this anymat", to_utf8(path), kind);
  learner->restore(record);
  return learner;
}

}  // namespace anymat::learn
