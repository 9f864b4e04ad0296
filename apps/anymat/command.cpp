#include "command.h"

#include <nlohmann/json.hpp>

namespace anymat::app {

std::string Session::json_report(Json fields, Device used) const {
  fields["device"] = used.name();
  fields["seconds"] = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  fields["warnings"] = progress.warnings();
  // ASCII alone, so that it reads the same in any code page. Paths need not be valid UTF-8.
  return fields.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace anymat::app
