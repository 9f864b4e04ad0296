// The defaults. docs/ica-method.md has the measurements behind them.

#include <algorithm>
#include <cmath>

#include "ica/infomax/infomax.h"

namespace anymat::ica {

InfomaxSchedule schedule_for(const ICA& options, std::int64_t samples, std::int64_t components) {
  const auto n = static_cast<double>(samples), k = static_cast<double>(components);
  const std::int64_t block = std::min(samples, options.block.value_or(128));
  const double rate = options.learning_rate.value_or(0.1 / static_cast<double>(block));
  const bool own_rate = options.learning_rate.has_value();
  return {.block = block,
          .start = options.extended ? 0.4 : 0.9,
          .rate = rate,
          .anneal = options.anneal.value_or(0.9),
          .tolerance = options.tol.value_or(1e-4 * k * k / n),
          .retreat = own_rate ? 0.9 : 0.5,
          .least_rate = own_rate ? 1e-6 : 0.01 / n};
}

double cpu_seconds_for(const ICA&, std::int64_t samples, std::int64_t components) {
  return 100.0 * 5 * static_cast<double>(samples * components * components) / 5e10 / thread_count();
}

}  // namespace anymat::ica
