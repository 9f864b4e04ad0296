// Tiles and parts depend on the shape alone, so the order of a sum does too: whatever is fused before
// it, and however many threads share it.

#include <algorithm>
#include <utility>

#include "anymat/matrix.h"
#include "matrix/cpu/extremes.h"
#include "matrix/cpu/kernels.h"
#include "matrix/reducers_shared.h"
#include "runtime/cpu/simd.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/memory.h"
#include "runtime/sizes.h"

namespace anymat::cpu {
namespace {

template <class R>
concept SeeksExtreme = requires { R::seeks_max; };

/// Stands in for a pointer to the squares of some elements.
template <class T>
struct Squares {
  T operator[](std::int64_t i) const { return x[i] * x[i]; }
  Squares operator+(std::int64_t count) const { return {x + count}; }

  const T* x;
};

/// Running results side by side, in loops that compilers vectorise.
template <class R, std::int64_t size>
struct Lanes {
  explicit Lanes(std::int64_t count = size) {
    for (std::int64_t i = 0; i < count; ++i) value[i] = R::start();
    for (std::int64_t i = 0; R::has_extra && i < count; ++i) extra[i] = 0;
  }

  /// Element i goes to lane first + i, as the one at place + i * place_step.
  template <class Pointer>
  void add(Pointer x, std::int64_t count, std::int64_t place, std::int64_t place_step,
           std::int64_t first = 0) {
    ANYMAT_INDEPENDENT_ITERATIONS
    for (std::int64_t i = 0; i < count; ++i)
      R::add(value[first + i], extra[first + i], x[i], place + i * place_step);
  }

  template <class Pointer>
  void add_run(Pointer x, std::int64_t count, std::int64_t place) {
    std::int64_t done = 0;
    if constexpr (std::is_same_v<R, Reducer<Reduction::sum, float>>) {
      // Widening costs more than adding, so it is done for one term in four.
      for (; done + 4 * size <= count; done += 4 * size) {
        const Pointer four = x + done;
        ANYMAT_INDEPENDENT_ITERATIONS
        for (std::int64_t i = 0; i < size; ++i)
          value[i] += (four[i] + four[size + i]) + (four[2 * size + i] + four[3 * size + i]);
      }
    }
    for (; done + size <= count; done += size) add(x + done, size, place + done, 1);
    add(x + done, count - done, place + done, 1);
  }

  /// Takes in the first `count` of `other`, which starts again.
  void absorb(Lanes& other, std::int64_t count = size) {
    for (std::int64_t i = 0; i < count; ++i)
      R::merge(value[i], extra[i], std::exchange(other.value[i], R::start()), 0);
  }

  /// Merges all into the first.
  template <std::int64_t half = size / 2>
  void fold() {
    ANYMAT_INDEPENDENT_ITERATIONS
    for (std::int64_t i = 0; i < half; ++i) R::merge(value[i], extra[i], value[i + half], extra_of(i + half));
    if constexpr (half > 1) fold<half / 2>();
  }

  /// Merges a power of two of rows into the first. Each was added at the first's place.
  void unstack(std::int64_t rows, std::int64_t cols) {
    for (std::int64_t half = rows / 2; half > 0; half /= 2) {
      const auto later = static_cast<typename R::Extra>(SeeksExtreme<R> ? half : 0);
      ANYMAT_INDEPENDENT_ITERATIONS
      for (std::int64_t i = 0; i < half * cols; ++i)
        R::merge(value[i], extra[i], value[i + half * cols], extra_of(i + half * cols) + later);
    }
  }

  typename R::Extra extra_of(std::int64_t i) const { return R::has_extra ? extra[i] : 0; }

  alignas(64) typename R::Value value[size];
  alignas(64) typename R::Extra extra[size];
};

/// For runs, extremes need no lanes: only a run that holds a new one is searched for its place.
template <SeeksExtreme R>
struct Lanes<R, 1> {
  template <class T>
  void add_run(const T* x, std::int64_t count, std::int64_t place) {
    const T found = extreme_in<R>(x, count);
    if (!R::beats(found, value[0])) return;
    value[0] = found;
    if constexpr (R::has_extra) extra = place + place_in(x, count, found);
  }
  void fold() {}
  typename R::Extra extra_of(std::int64_t /*lane*/) const { return extra; }

  typename R::Value value[1] = {R::start()};
  typename R::Extra extra = 0;
};

template <class R, class T>
class Reduce {
 public:
  explicit Reduce(const Fused& work) : work_(work), call_(*work.reduction) {
    // No order changes an extreme, so its tiles may be as long as memory allows.
    if (SeeksExtreme<R> && call_.action.over == Over::everything && work.has_no_gaps()) {
      work_.cols *= std::exchange(work_.rows, 1);
    }
    const bool in_place =
        SeeksExtreme<R> && lies_ready() && call_.action.over != Over::each_col && work_.cols > tile_size;
    tile_cols_ = std::min(work_.cols, in_place ? std::int64_t{16384 / sizeof(T)} : tile_size);
    tile_rows_ = std::max<std::int64_t>(1, tile_size / tile_cols_);
    across_ = divide_up(work_.cols, tile_cols_);
  }

  void run() const {
    if (call_.action.over == Over::each_col) return each_col();
    if (call_.action.over == Over::each_row && tile_rows_ > 1) return short_rows();
    const bool everything = call_.action.over == Over::everything;
    runs_of_tiles(everything ? 1 : work_.rows,
                  everything ? across_ * divide_up(work_.rows, tile_rows_) : across_);
  }

 private:
  static constexpr std::int64_t lanes = SeeksExtreme<R> ? 1 : 32;
  static constexpr bool finds_place = SeeksExtreme<R> && R::has_extra;
  /// A float64 sum has no digits to spare, so it is added up in stages.
  static constexpr bool in_stages = std::is_same_v<R, Reducer<Reduction::sum, double>>;
  /// Columns are reduced this many tiles abreast, so that memory is read in long stretches.
  static constexpr std::int64_t abreast = 4;

  struct Partial {
    typename R::Value value;
    typename R::Extra extra;
  };

  /// The elements can be read where they lie, in pieces of any length.
  bool lies_ready() const {
    return work_.steps.empty() && call_.a().col_stride == 1 && call_.a().dtype == call_.action.type;
  }

  Tile tile_at(std::int64_t row, std::int64_t col) const {
    return {row, col, std::min(tile_rows_, work_.rows - row), std::min(tile_cols_, work_.cols - col)};
  }
  const T* elements_of(const Tile& tile) const {
    return static_cast<const T*>(evaluate_tile<this_isa>(work_, tile));
  }

  /// What is summed is the square of this view, which has no gaps, and nothing else is to be done.
  const View* find_squared() const {
    if (work_.steps.size() != 1 || !work_.has_no_gaps()) return nullptr;
    const Step& step = work_.steps[0];
    const View& view = work_.views[step.in[0]];
    const bool is_plain = view.col_stride == 1 && view.dtype == dtype_of<T> && step.type == dtype_of<T> &&
                          work_.views[step.out].dtype == dtype_of<T>;
    return step.op == Op::square && !step.stores && step.out == work_.reduced && is_plain ? &view : nullptr;
  }

  /// Norms are common, and a tile of squares would double their time.
  void add_tile(Lanes<R, lanes>& to, const Tile& tile, std::int64_t place) const {
    if constexpr (std::is_same_v<R, Reducer<Reduction::sum, T>> && is_real<T>) {
      if (squared_ != nullptr) {
        const T* const x = static_cast<const T*>(squared_->address) + squared_->offset(tile.row, tile.col);
        return to.add_run(Squares<T>{x}, tile.rows * tile.cols, place);
      }
    }
    to.add_run(elements_of(tile), tile.rows * tile.cols, place);
  }

  /// Runs piece(index, give) for each index. They call give(first result, count, part, lanes), so that each
  /// result gets each part once.
  template <class Piece>
  void in_parts(std::int64_t results, std::int64_t parts, std::int64_t pieces, const Piece& piece) const {
    std::optional<Buffer> memory;
    if (parts > 1) memory.emplace(Device::cpu(), results * parts * std::int64_t{sizeof(Partial)});
    auto* partials = memory ? reinterpret_cast<Partial*>(memory->data()) : nullptr;
    // With many short rows, finishing each in the general way would cost as much as adding it up.
    using Result =
        std::conditional_t<finds_place || std::is_same_v<typename R::Value, Int64>, std::int64_t, T>;
    const bool plain = parts == 1 && finds_place == R::has_extra && call_.alpha == 1 && call_.beta == 0 &&
                       call_.out().dtype == dtype_of<Result> && call_.out().col_stride == 1;
    const auto give = [&](std::int64_t first, std::int64_t count, std::int64_t part, const auto& found) {
      if (plain) {
        Result* const out = static_cast<Result*>(call_.out().address) + first;
        ANYMAT_INDEPENDENT_ITERATIONS
        for (std::int64_t i = 0; i < count; ++i)
          out[i] = static_cast<Result>(R::result(found.value[i], found.extra_of(i), 1));
      } else if (parts == 1) {
        for (std::int64_t i = 0; i < count; ++i)
          finish_reduction<R>(call_, first + i, found.value[i], found.extra_of(i));
      } else {
        for (std::int64_t i = 0; i < count; ++i)
          partials[part * results + first + i] = {found.value[i], found.extra_of(i)};
      }
    };
    const std::int64_t tasks = std::clamp<std::int64_t>(
        work_.rows * work_.cols * (1 + std::ssize(work_.steps)) * std::int64_t{sizeof(T)} / (6 * task_size),
        1, pieces);
    parallel_for(tasks, [&](std::int64_t task) {
      for (std::int64_t index = pieces * task / tasks; index < pieces * (task + 1) / tasks; ++index)
        piece(index, give);
    });
    if (parts == 1) return;
    for (std::int64_t apart = 1; apart < parts; apart *= 2) {
      for (std::int64_t part = 0; part + apart < parts; part += 2 * apart) {
        Partial *own = partials + part * results, *other = own + apart * results;
        for (std::int64_t i = 0; i < results; ++i)
          R::merge(own[i].value, own[i].extra, other[i].value, other[i].extra);
      }
    }
    for (std::int64_t i = 0; i < results; ++i)
      finish_reduction<R>(call_, i, partials[i].value, partials[i].extra);
  }

  void each_col() const {
    const std::int64_t down = divide_up(work_.rows, tile_rows_), bands = divide_up(across_, abreast);
    const std::int64_t width = std::min(work_.cols, abreast * tile_cols_);
    // Merging a part costs as much as many rows of bytes.
    constexpr std::int64_t least_rows = sizeof(T) == 1 ? 512 : 32;
    const std::int64_t parts =
        std::clamp<std::int64_t>(std::min(work_.rows * width / task_size, work_.rows / least_rows), 1,
                                 std::min(down, divide_up(32, bands)));
    // Short rows are taken several at a time, to fill the vectors.
    const std::int64_t stack = work_.cols <= 32 && work_.rows >= 256 ? (work_.cols <= 8 ? 64 : 16) : 1;
    in_parts(work_.cols, parts, parts * bands, [&](std::int64_t index, const auto& give) {
      const std::int64_t part = index / bands, first = index % bands * width,
                         cols = std::min(width, work_.cols - first);
      Lanes<R, abreast * tile_size> results(stack * cols);
      Lanes<R, in_stages ? abreast * tile_size : 2> total(in_stages ? stack * cols : 0);
      std::int64_t terms = 0;
      for (std::int64_t i = down * part / parts; i < down * (part + 1) / parts; ++i) {
        if (!in_stages && tile_rows_ == 1 && lies_ready()) {
          results.add(static_cast<const T*>(call_.a().address) + call_.a().offset(i, first), cols, i, 0);
          continue;
        }
        for (std::int64_t col = 0; col < cols; col += tile_cols_) {
          const Tile tile = tile_at(i * tile_rows_, first + col);
          const T* x = elements_of(tile);
          for (std::int64_t row = 0; row < tile.rows; row += stack) {
            if constexpr (in_stages) {
              if (col == 0 && ++terms % 32 == 0) total.absorb(results, stack * cols);
            }
            results.add(x + row * tile.cols, std::min(stack, tile.rows - row) * tile.cols, tile.row + row, 0,
                        col);
          }
        }
      }
      if constexpr (in_stages) results.absorb(total, stack * cols);
      results.unstack(stack, cols);
      give(first, cols, part, results);
    });
  }

  void short_rows() const {
    in_parts(work_.rows, 1, divide_up(work_.rows, tile_rows_), [&](std::int64_t index, const auto& give) {
      const Tile tile = tile_at(index * tile_rows_, 0);
      const T* x = elements_of(tile);
      // Searching a row for its extreme's place costs as much as turning a longer one.
      if (tile.cols < (finds_place && sizeof(T) > 1 ? 96 : 32)) return tiny_rows(x, tile, give);
      for (std::int64_t row = 0; row < tile.rows; ++row) {
        Lanes<R, divide_up(lanes, 2)> result;
        result.add_run(x + row * tile.cols, tile.cols, 0);
        result.fold();
        give(tile.row + row, 1, 0, result);
      }
    });
  }

  /// Turned, so that each row has a lane.
  template <class Give>
  static void tiny_rows(const T* x, const Tile& tile, const Give& give) {
    alignas(64) T turned[tile_size];
    transpose(x, tile.cols, turned, tile.rows, tile.rows, tile.cols);
    Lanes<R, tile_size> results(tile.rows);
    for (std::int64_t col = 0; col < tile.cols; ++col)
      results.add(turned + col * tile.rows, tile.rows, col, 0);
    give(tile.row, tile.rows, 0, results);
  }

  /// Each result takes the next `tiles` tiles, counted along the rows.
  void runs_of_tiles(std::int64_t results, std::int64_t tiles) const {
    const std::int64_t parts = std::min(tiles, divide_up(tiles * tile_rows_ * tile_cols_, task_size));
    in_parts(results, parts, results * parts, [&](std::int64_t index, const auto& give) {
      const std::int64_t result = index / parts, part = index % parts;
      Lanes<R, lanes> running;
      for (std::int64_t i = tiles * part / parts; i < tiles * (part + 1) / parts; ++i) {
        const std::int64_t row = i / across_ * tile_rows_, col = i % across_ * tile_cols_;
        const Tile tile = tile_at(result + row, col);
        if constexpr (in_stages) {
          Lanes<R, lanes> own;
          add_tile(own, tile, 0);
          running.absorb(own);
        } else {
          add_tile(running, tile, row * work_.cols + col);
        }
      }
      running.fold();
      give(result, 1, part, running);
    });
  }

  Fused work_;
  const Call& call_;
  const View* squared_ = find_squared();
  std::int64_t tile_cols_, tile_rows_, across_;
};

}  // namespace

template <Isa>
void run_reduction(const Fused& work) {
  const Action& action = work.reduction->action;
  with_type(action.type,
            [&]<class T> { with_reducer<T>(action.reduction, [&]<class R> { Reduce<R, T>(work).run(); }); });
}

template void run_reduction<this_isa>(const Fused&);

}  // namespace anymat::cpu
