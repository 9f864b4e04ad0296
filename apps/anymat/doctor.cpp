#include <fmt/format.h>

#include <CLI/App.hpp>
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "anymat/diagnosis.h"
#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "command.h"

namespace anymat::app {
namespace {

struct Findings : Diagnosis {
  Device device = Device::cpu();
  bool works = false;

  void add(const Problem& problem) {
    if (std::ranges::find(problems, problem) == problems.end()) problems.push_back(problem);
  }
};

/// Small whole numbers, so that every device must give exactly these results.
void self_test(Device device) {
  const auto expect = [](const char* what, const Matrix& result, const std::vector<double>& known) {
    if (result.to_vector<double>() != known) throw Error(fmt::format("{} gave wrong values", what));
  };
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Matrix a = Matrix::from<double>({1, 2, 3, 4, 5, 6}, 2, 3, device).astype(dtype);
    expect("an element-wise operation", a * a - 1, {0, 3, 8, 15, 24, 35});
    expect("a sum", sum(a), {21});
    expect("a matrix product", matmul(a, a.t()), {14, 32, 32, 77});
  }
}

/// As choose_device(), but each GPU's reason for not starting is kept.
bool start(Findings& findings, Device device, Progress& progress) {
  try {
    findings.device = choose_device(device, HUGE_VAL, progress);
    return true;
  } catch (const SetupError& error) {
    findings.add(error.problem());
    return false;
  }
}

Findings examine(Session& session) {
  Findings findings{diagnose(), session.device.value_or(Device::cpu())};
  if (session.device && !start(findings, *session.device, session.progress)) return findings;
  for (const GpuReport& gpu : findings.gpus) {
    if (session.device || start(findings, gpu.device, session.progress)) break;
  }
  session.progress.throw_if_cancelled();

  try {
    self_test(findings.device);
    findings.works = true;
  } catch (const Error& error) {
    findings.add({fmt::format("the self-test failed on {}: {}", findings.device.name(), error.what()),
                  findings.device.is_cpu() ? "try ANYMAT_CPU=sse2, and report this output as a bug"
                                           : "use --device cpu for now, and report this output as a bug"});
  }
  return findings;
}

Json json_of(const std::vector<LibraryReport>& libraries) {
  Json list = Json::array();
  for (const auto& [name, version, path] : libraries) {
    list.push_back({{"name", name}, {"version", version}, {"path", path}});
  }
  return list;
}

Json json_of(const Findings& findings) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json gpus = Json::array();
  for (const GpuReport& gpu : findings.gpus) {
    gpus.push_back({{"device", gpu.device.name()},
                    {"name", gpu.name},
                    {"uuid", gpu.uuid},
                    {"compute_capability", gpu.compute_capability},
                    {"memory_bytes", gpu.memory_bytes},
                    {"watchdog", gpu.watchdog},
                    {"target", or_null(gpu.target)},
                    {"libraries", json_of(gpu.libraries)},
                    {"usable", gpu.usable}});
  }
  Json problems = Json::array();
  for (const auto& [cause, cure] : findings.problems) problems.push_back({{"cause", cause}, {"cure", cure}});
  return {{"version", ANYMAT_VERSION},
          {"cpu",
           {{"instruction_set", findings.instruction_set},
            {"threads", thread_count()},
            {"memory_bytes", findings.memory_bytes}}},
          {"driver_cuda_version", or_null(findings.driver_version)},
          {"gpus", gpus},
          {"libraries", json_of(findings.libraries)},
          {"cache", or_null(findings.cache_folder)},
          {"self_test", findings.works},
          {"problems", problems}};
}

std::string text_of(const Findings& findings) {
  std::string text;
  const auto row = [&](std::string_view label, std::string_view value) {
    text += fmt::format("{:<11}{}\n", label, value);
  };
  const auto library_rows = [&](std::string_view label, const std::vector<LibraryReport>& libraries) {
    for (const auto& [name, version, path] : libraries) {
      row(std::exchange(label, ""), fmt::format("{} {}: {}", name, version, path));
    }
  };
  const auto gibibytes = [](std::int64_t bytes) { return fmt::format("{:.1f} GiB", bytes / 0x1p30); };

  row("anymat", ANYMAT_VERSION);
  row("CPU", fmt::format("{}, {} thread{}, {}", findings.instruction_set, thread_count(),
                         thread_count() == 1 ? "" : "s", gibibytes(findings.memory_bytes)));
  row("Driver", findings.driver_version.empty() ? "none in use" : "for CUDA " + findings.driver_version);
  for (const GpuReport& gpu : findings.gpus) {
    row(gpu.device.name(), fmt::format("{}, compute capability {}, {}{}{}", gpu.name, gpu.compute_capability,
                                       gibibytes(gpu.memory_bytes), gpu.watchdog ? ", drives a display" : "",
                                       gpu.usable ? "" : ": NOT USABLE"));
    row("", gpu.uuid);
    library_rows("", gpu.libraries);
  }
  library_rows("Libraries", findings.libraries);
  if (!findings.cache_folder.empty()) row("Cache", findings.cache_folder);
  row("Self-test", fmt::format("{} on {}", findings.works ? "passed" : "FAILED", findings.device.name()));
  for (const auto& [cause, cure] : findings.problems) {
    text += '\n';
    row("Problem", cause);
    row("Cure", cure);
  }
  return text;
}

}  // namespace

Command define_doctor(CLI::App& parser) {
  parser.description("Check the CPU and GPU set-up, and explain what is wrong with it");
  parser.footer(
      "The exit status is 0 if the chosen device works.\n\nExample:\n  anymat doctor --device cuda");
  return [](Session& session) {
    const Findings findings = examine(session);
    return Report{.text = text_of(findings),
                  .json = session.json_report(json_of(findings), findings.device),
                  .succeeded = findings.works};
  };
}

}  // namespace anymat::app
