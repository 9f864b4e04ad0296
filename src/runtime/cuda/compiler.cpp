#include "runtime/cuda/compiler.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <memory>
#include <sstream>
#include <utility>
#include <vector>

#include "runtime/cuda/disk_cache.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/embedded_files.h"
#include "runtime/cuda/library_search.h"
#include "runtime/cuda/symbols.h"
#include "runtime/os_signals.h"
#include "runtime/text.h"

namespace anymat::cuda {
namespace {

namespace fs = std::filesystem;

/// One of the things that a compiled program gives.
struct Output {
  int (*get_size)(Handle program, std::size_t*) = nullptr;
  int (*get)(Handle program, char*) = nullptr;

  int read(Handle program, std::string& bytes) const {
    std::size_t size = 0;
    if (const int status = get_size(program, &size)) return status;
    bytes.assign(size, '\0');
    return get(program, bytes.data());
  }
};

/// The loaded library. Its functions return 0 for success.
struct Nvrtc {
  explicit Nvrtc(const fs::path& file) {
    const Symbols symbols(file);
    symbols.bind(get_version, "nvrtcVersion");
    symbols.bind(count_archs, "nvrtcGetNumSupportedArchs");
    symbols.bind(get_archs, "nvrtcGetSupportedArchs");
    symbols.bind(describe, "nvrtcGetErrorString");
    symbols.bind(create, "nvrtcCreateProgram");
    symbols.bind(compile, "nvrtcCompileProgram");
    symbols.bind(destroy, "nvrtcDestroyProgram");
    symbols.bind(log.get_size, "nvrtcGetProgramLogSize");
    symbols.bind(log.get, "nvrtcGetProgramLog");
    symbols.bind(cubin.get_size, "nvrtcGetCUBINSize");
    symbols.bind(cubin.get, "nvrtcGetCUBIN");
    symbols.bind(ptx.get_size, "nvrtcGetPTXSize");
    symbols.bind(ptx.get, "nvrtcGetPTX");
    // NVRTC opens this by name alone, which fails in a folder that the system does not search.
    const fs::path beside = file.parent_path() / nvrtc_builtins_name(version());
    std::error_code ignored;
    const os::Library builtins(fs::exists(beside, ignored) ? beside : beside.filename());
  }

  /// The answers are cached, so a wrong one would outlive its cause.
  void check_query(int status) const {
    if (status != 0) fail("asking NVRTC for its version and targets failed: {}", describe(status));
  }

  int version() const {
    int major = 0;
    int minor = 0;
    check_query(get_version(&major, &minor));
    return 1000 * major + 10 * minor;
  }

  std::vector<int> archs() const {
    int count = 0;
    check_query(count_archs(&count));
    std::vector<int> list(count);
    check_query(get_archs(list.data()));
    std::ranges::sort(list);
    return list;
  }

  int (*get_version)(int* major, int* minor) = nullptr;
  int (*count_archs)(int*) = nullptr;
  int (*get_archs)(int*) = nullptr;
  const char* (*describe)(int status) = nullptr;
  int (*create)(Handle* program, const char* text, const char* name, int headers,
                const char* const* header_texts, const char* const* header_names) = nullptr;
  int (*compile)(Handle program, int count, const char* const* options) = nullptr;
  int (*destroy)(Handle* program) = nullptr;
  Output log, cubin, ptx;
};

std::vector<std::string> options_for(Target target) {
  // No contraction, so that bits do not depend on what is fused. With -default-device, the headers shared
  // with the CPU need no __device__ marks.
  return {"--gpu-architecture=" + target.name() + (target.is_hopper() ? "a" : ""), "-std=c++20",
          "--fmad=false", "-default-device"};
}

std::string fingerprint_embedded_files() {
  std::string all;
  for (const EmbeddedFile& file : embedded_files()) all += file.name + fingerprint(file.text);
  return fingerprint(all);
}

}  // namespace

std::string program_text(const KernelSource& source) {
  return format_text("{}\n#include \"{}\"\n", source.prelude, source.file);
}

Compiler::Compiler(fs::path file) : file_(std::move(file)), identity_(identity_of(file_)) {
  // NVRTC is 100 MB, so a run whose kernels are all cached should not have to load it to ask its version.
  const DiskCache cache = DiskCache::standard();
  const std::string key = "version of " + identity_;
  if (const auto known = cache.load(key)) {
    std::istringstream numbers(*known);
    numbers >> version_.version;
    version_.archs.assign(std::istream_iterator<int>(numbers), {});
    return;
  }
  const Nvrtc nvrtc(file_);
  version_ = {nvrtc.version(), nvrtc.archs()};
  cache.store(key, format_text("{} {}", version_.version, fmt::join(version_.archs, " ")));
}

std::optional<Compiler> Compiler::find_any() {
  const auto found = find_libraries(Component::nvrtc);
  if (found.empty()) return {};
  return Compiler(found.front().path);
}

Compiled Compiler::compile(const KernelSource& source, Target target) const {
  const Nvrtc nvrtc(file_);
  const auto check = [&](int status, std::string_view log) {
    if (status == 0) return;
    fail("compiling {} for {} with NVRTC {} ({}) failed: {}{}{}", source.file, target.name(),
         version_text(version_.version), to_utf8(file_), nvrtc.describe(status), log.empty() ? "" : "\n",
         log);
  };

  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const EmbeddedFile& file : embedded_files()) {
    names.push_back(file.name);
    texts.push_back(file.text);
  }
  Handle program = nullptr;
  check(nvrtc.create(&program, program_text(source).c_str(), "prelude", static_cast<int>(names.size()),
                     texts.data(), names.data()),
        "");
  const std::unique_ptr<Handle, int (*)(Handle*)> destroy_on_exit(&program, nvrtc.destroy);

  const std::vector<std::string> options = options_for(target);
  std::vector<const char*> pointers(options.size());
  std::ranges::transform(options, pointers.begin(), [](const std::string& option) { return option.c_str(); });
  int status = 0;
  const auto run = [&] {
    status = nvrtc.compile(program, static_cast<int>(pointers.size()), pointers.data());
  };
  // For much of its first compilation, NVRTC answers Ctrl-C by ending the process.
  static std::atomic_flag has_compiled;
  has_compiled.test_and_set() ? run()
                              : os::keeping_signals_from(reinterpret_cast<const void*>(nvrtc.compile), run);
  Compiled compiled;
  // The image is as good without its log.
  nvrtc.log.read(program, compiled.log);
  std::erase(compiled.log, '\0');
  check(status, compiled.log);
  check((target.is_ptx ? nvrtc.ptx : nvrtc.cubin).read(program, compiled.image), "");
  return compiled;
}

std::string Compiler::cache_key(const KernelSource& source, Target target) const {
  // NVRTC does not report its patch level, so the file's identity stands in for it.
  static const std::string& embedded = *new std::string(fingerprint_embedded_files());
  return format_text("{}\n{}\n{}\n{}\n{}", version_.version, identity_, fmt::join(options_for(target), " "),
                     embedded, program_text(source));
}

}  // namespace anymat::cuda
