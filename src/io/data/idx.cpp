// MNIST's format: two zero bytes, the type, the number of dimensions, their lengths and the elements, all
// big-endian.

#include "io/data/known_formats.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

struct StoredType {
  char code;
  int bytes;
  Decoder decoder;
};

template <class Stored>
constexpr StoredType stored_as(char code) {
  return {code, sizeof(Stored), decode<Stored, std::endian::big>};
}

constexpr StoredType stored_types[] = {stored_as<std::uint8_t>(8),  stored_as<std::int8_t>(9),
                                       stored_as<std::int16_t>(11), stored_as<std::int32_t>(12),
                                       stored_as<float>(13),        stored_as<double>(14)};

const StoredType* type_of(std::string_view start) {
  if (start.size() < 4 || start[0] != 0 || start[1] != 0 || start[3] == 0) return nullptr;
  const auto* const found = std::ranges::find(stored_types, start[2], &StoredType::code);
  return found != std::end(stored_types) ? found : nullptr;
}

}  // namespace

bool looks_like_idx(std::string_view start) { return type_of(start) != nullptr; }

std::unique_ptr<MatrixFile> open_idx(Content content) {
  const std::string start = content.read_some(0, 4);
  const StoredType* const type = type_of(start);
  if (type == nullptr)
    fail<BadData>("{} is not an IDX file; give files of one format, or check --format", content.name());
  const std::int64_t dimensions = static_cast<unsigned char>(start[3]);
  Array<char> bytes;
  content.read(bytes, 4, 4 * dimensions);
  std::vector<double> lengths(dimensions);
  decode<std::uint32_t, std::endian::big>(bytes.data(), 4, dimensions, lengths.data());
  return open_dense(std::move(content),
                    {{lengths.begin(), lengths.end()}, 4 + 4 * dimensions, type->bytes, type->decoder});
}

}  // namespace anymat::io
