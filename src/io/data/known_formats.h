#pragma once

// Every format of data, and the functions that its own file defines. The first row that fits a file is taken.

#include "io/data/matrix_file.h"
#include "io/data/text_file.h"
#include "io/formats.h"

namespace anymat::io {

struct BinaryFormat {
  std::string_view name;
  bool (*looks_so)(std::string_view start);
  OpenMatrix open;
};

inline bool looks_like_npy(std::string_view start) { return start.starts_with(npy_signature); }
std::unique_ptr<MatrixFile> open_npy_rows(Content content);
bool looks_like_idx(std::string_view start);
std::unique_ptr<MatrixFile> open_idx(Content content);
bool looks_like_bidmat(std::string_view start);
std::unique_ptr<MatrixFile> open_bidmat(Content content);

constexpr BinaryFormat binary_formats[] = {{"npy", looks_like_npy, open_npy_rows},
                                           {"idx", looks_like_idx, open_idx},
                                           {"bidmat", looks_like_bidmat, open_bidmat}};

struct TextFormat {
  std::string_view name;
  /// Null if it has to be asked for.
  bool (*looks_so)(const TextStart& start, const Content& content, const Reading& reading);
  std::unique_ptr<Format> (*open)(const TextStart& start, Content& content, Reading& reading);
};

bool looks_like_matrix_market(const TextStart& start, const Content& content, const Reading& reading);
std::unique_ptr<Format> matrix_market_format(const TextStart& start, Content& content, Reading& reading);
bool looks_like_libsvm(const TextStart& start, const Content& content, const Reading& reading);
std::unique_ptr<Format> libsvm_format(const TextStart& start, Content& content, Reading& reading);
std::unique_ptr<Format> table_format(const TextStart& start, Content& content, Reading& reading);

/// Text that looks like none of them is a table.
constexpr TextFormat text_formats[] = {{"mtx", looks_like_matrix_market, matrix_market_format},
                                       {"libsvm", looks_like_libsvm, libsvm_format},
                                       {"libsvm-weighted", nullptr, libsvm_format},
                                       {"table", nullptr, table_format},
                                       {"csv", nullptr, table_format},
                                       {"tsv", nullptr, table_format},
                                       {"ratings", nullptr, table_format}};

}  // namespace anymat::io
