#include "runtime/cuda/library_search.h"

#include <algorithm>
#include <initializer_list>
#include <set>

#include "anymat/terminal.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/versions.h"
#include "runtime/os.h"
#include "runtime/settings.h"
#include "runtime/text.h"

namespace anymat::cuda {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

void append(Paths& paths, const Paths& more) { paths.insert(paths.end(), more.begin(), more.end()); }

/// Those of the named subfolders of each root that exist.
Paths inside(const Paths& roots, std::initializer_list<const char*> subfolders) {
  Paths found;
  for (const auto& root : roots) {
    for (const char* subfolder : subfolders) {
      if (is_there(root / subfolder)) found.push_back(root / subfolder);
    }
  }
  return found;
}

/// Folders such as python3.12 or Python312 in each root.
Paths python_versions(const Paths& roots) {
  Paths found;
  for (const auto& root : roots) {
    std::error_code error;
    std::set<fs::path> sorted;
    for (fs::directory_iterator entry(root, error), end; entry != end; entry.increment(error)) {
      const std::string name = to_utf8(entry->path().filename());
      if (name.starts_with("python3") || name.starts_with("Python3")) sorted.insert(entry->path());
    }
    found.insert(found.end(), sorted.rbegin(), sorted.rend());
  }
  return found;
}

/// The installations that own an interpreter in one of these folders.
Paths python_prefixes(const Paths& program_folders) {
  Paths prefixes;
  for (const auto& folder : program_folders) {
    if (inside({folder}, {"python3", "python", "python.exe"}).empty()) continue;
    // On Windows only a virtual environment keeps its interpreter in a subfolder.
    const bool is_prefix = os::is_windows && is_there(folder / "Lib");
    prefixes.push_back(is_prefix ? folder : (folder / "").parent_path().parent_path());
  }
  return prefixes;
}

Paths site_packages(const Paths& prefixes) {
  Paths sites;
  for (const auto& prefix : prefixes) {
    append(sites, inside({prefix}, {"Lib/site-packages"}));
    append(sites, inside(python_versions(inside({prefix}, {"lib", "lib64", "local/lib", "Python"})),
                         {"site-packages", "dist-packages"}));
  }
  return sites;
}

Paths wheel_folders() {
  Paths sites;
  for (fs::path folder = os::library_folder(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (folder.filename() == "site-packages" || folder.filename() == "dist-packages") sites.push_back(folder);
  }
  append(sites, folders_setting("PYTHONPATH"));

  Paths prefixes = python_prefixes({os::program_folder()});
  append(prefixes, folders_setting("VIRTUAL_ENV"));
  prefixes.push_back(os::library_folder().parent_path() / ".venv");
  append(prefixes, folders_setting("CONDA_PREFIX"));
  append(prefixes, python_prefixes(folders_setting("PATH")));
  // Where `pip install --user` puts things.
  append(prefixes, os::is_windows ? folders_setting("APPDATA") : inside(folders_setting("HOME"), {".local"}));
  append(sites, site_packages(prefixes));

  return inside(inside(inside(sites, {"nvidia"}), {"cu13", "cuda_nvrtc", "cublas"}),
                {"lib", "bin/x86_64", "bin"});
}

/// Where a CUDA toolkit or a conda environment keeps its libraries.
Paths toolkit_folders(const Paths& roots) {
  return inside(roots, {"lib64", "lib", "bin/x64", "bin", "Library/bin/x64", "Library/bin"});
}

std::string file_name(Component component, int major) {
  if (component == Component::nvrtc) {
    return os::is_windows ? format_text("nvrtc64_{}0_0.dll", major) : format_text("libnvrtc.so.{}", major);
  }
  return os::is_windows ? format_text("cublas64_{}.dll", major) : format_text("libcublas.so.{}", major);
}

Paths search_folders(Component component) {
  Paths folders = folders_setting(library_setting);
  if (!folders.empty()) {
    append(folders, toolkit_folders(folders));
    return folders;
  }
  for (const int major : cuda_majors) {
    const auto loaded = os::Library::already_loaded(file_name(component, major));
    if (loaded) folders.push_back(loaded->parent_path());
  }
  append(folders, {os::program_folder(), os::library_folder()});
  // Wheels come before the system: a system copy, once loaded, would be forced on PyTorch too.
  append(folders, wheel_folders());
  append(folders, toolkit_folders(folders_setting("CONDA_PREFIX")));
  append(folders, os::system_library_folders());
  append(folders, toolkit_folders(folders_setting("CUDA_HOME")));
  append(folders, toolkit_folders(folders_setting("CUDA_PATH")));
  if (!os::is_windows) append(folders, toolkit_folders({"/usr/local/cuda"}));
  return folders;
}

}  // namespace

std::string_view name_of(Component component) { return component == Component::nvrtc ? "NVRTC" : "cuBLAS"; }

std::vector<LibraryFile> find_libraries(Component component) {
  std::vector<LibraryFile> found;
  std::set<fs::path> seen;
  for (const auto& folder : search_folders(component)) {
    for (const int major : cuda_majors) {
      const fs::path path = folder / file_name(component, major);
      if (!is_there(path)) continue;
      std::error_code ignored;
      if (seen.insert(fs::canonical(path, ignored)).second) {
        found.push_back({component, major, fs::absolute(path, ignored).make_preferred()});
      }
    }
  }
  return found;
}

std::string nvrtc_builtins_name(int version) {
  std::string digits = version_text(version);
  if (!os::is_windows) return "libnvrtc-builtins.so." + digits;
  std::erase(digits, '.');
  return format_text("nvrtc-builtins64_{}.dll", digits);
}

std::string cublas_lt_name(int major) {
  return os::is_windows ? format_text("cublasLt64_{}.dll", major) : format_text("libcublasLt.so.{}", major);
}

}  // namespace anymat::cuda
