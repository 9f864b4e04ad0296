// A block is three rounds of products. Each is cut into register tiles, which the team shares out, and each
// element is summed in one order: so the thread count changes no bit.

#include <algorithm>

#include "ica/infomax/blocks.h"
#include "matrix/cpu/register_tile.h"
#include "matrix/math_shared.h"
#include "runtime/cpu/batch.h"
#include "runtime/cpu/simd.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/memory.h"
#include "runtime/sizes.h"

namespace anymat::ica {
namespace {

using Batch = xsimd::batch<float>;
constexpr std::int64_t lanes = Batch::size;
constexpr std::int64_t line = 16;  // floats in a cache line
// Under this, a thread would spend longer at the barriers than it saves.
constexpr std::int64_t least_products_per_thread = 12'000 * lanes;

/// Components run along the rows of every array, in panels `batches` wide: so W and its error are transposed.
template <int batches>
class Trainer {
 public:
  Trainer(const BlockRun& run, const float* samples, float* state, std::int64_t size)
      : run_(run), samples_(samples), state_(state), size_(size) {
    float* next = reinterpret_cast<float*>(memory_.data());
    std::fill_n(next, memory_.bytes() / 4, 0.0F);
    for (float** array : {&weights_[0], &weights_[1], &error_})
      *array = std::exchange(next, next + padded(size) * pitch_);
    for (float** array : {&u_, &z_}) {
      *array = std::exchange(next, next + padded(run.block) * pitch_);
    }
    for (float** array : {&bias_, &signs_, &squares_, &fourths_}) *array = std::exchange(next, next + pitch_);
  }

  void run() {
    pair_with_state(weights_[0], [](float& own, float& kept) { own = kept; });
    const std::int64_t products =
        size_ * panels_ * width * (2 * run_.block + size_ * (has_variance_ ? 2 : 1));
    const auto most =
        static_cast<int>(std::clamp<std::int64_t>(products / least_products_per_thread, 1, threads_));
    run_in_slices(run_, size_, most, [&](int threads, std::int64_t begin, std::int64_t end) {
      cpu::run_team(threads, [&](cpu::Teammate& self) { train(self, begin, end); });
    });
    pair_with_state(weights_[run_.block_count % 2], [](float& own, float& kept) { kept = own; });
  }

 private:
  static constexpr std::int64_t width = batches * lanes;
  static constexpr int height = cpu::tile_height<batches>;

  static std::int64_t padded(std::int64_t rows) { return round_up(rows, height); }

  template <class Use>
  void pair_with_state(float* weights, const Use& use) {
    for (std::int64_t i = 0; i < size_; ++i) {
      for (std::int64_t c = 0; c < size_; ++c) use(weights[c * pitch_ + i], state_[i * size_ + c]);
      std::int64_t row = size_;
      for (float* array : {bias_, signs_, squares_, fourths_}) use(array[i], state_[row++ * size_ + i]);
    }
  }

  /// This thread's tiles of a product with `rows` rows, numbered along the rows.
  struct Share {
    std::int64_t begin, end;
    bool is_partial;
  };
  Share share_of(const cpu::Teammate& self, std::int64_t rows) const {
    const std::int64_t tiles = divide_up(rows, height) * panels_;
    return {tiles * self.rank() / self.size(), tiles * (self.rank() + 1) / self.size(), self.size() > 1};
  }

  /// out = a * b over a share, a panel at a time so that b stays in cache; then finish(row, col) on each
  /// batch. row_of(row) is where a row of `a` starts.
  template <class RowOf, class Finish>
  ANYMAT_FLATTEN void multiply(Share share, std::int64_t rows, const RowOf& row_of, std::int64_t a_step,
                               const float* b, std::int64_t depth, const cpu::TileOutput<float>& to,
                               const Finish& finish) const {
    for (std::int64_t panel = 0; panel < panels_; ++panel) {
      const std::int64_t col = panel * width, end = divide_up(share.end - panel, panels_) * height;
      const std::int64_t begin = divide_up(share.begin - panel, panels_) * height;
      // Much of b was just written on other cores; asked for at once, its lines travel together.
      for (std::int64_t d = 0; share.is_partial && begin < end && d < depth; ++d) {
        for (std::int64_t i = 0; i < width; i += line) cpu::prefetch(b + d * pitch_ + col + i);
      }
      for (std::int64_t row = begin; row < end; row += height) {
        const std::int64_t count = std::min<std::int64_t>(height, rows - row);
        cpu::multiply_tile<float, batches>(count, [&](std::int64_t r) { return row_of(row + r); }, a_step,
                                           b + col, pitch_, depth,
                                           {to.out + row * pitch_ + col, pitch_, to.alpha, to.beta});
        for (std::int64_t r = row; r < row + count; ++r) {
          cpu::unrolled<batches>([&](auto v) { finish(r, col + v * lanes); });
        }
      }
    }
  }

  void train(cpu::Teammate& self, std::int64_t begin, std::int64_t end) {
    const Share of_samples = share_of(self, run_.block), of_weights = share_of(self, size_);
    const std::int64_t first_row = of_samples.begin / panels_ * height;
    const std::int64_t end_row = std::min(run_.block, divide_up(of_samples.end, panels_) * height);
    const auto rows_of = [&](std::int64_t index) {
      return reinterpret_cast<const float**>(row_lists_.data()) + (self.rank() * 2 + index % 2) * run_.block;
    };
    const auto look_up = [&](std::int64_t index) {
      const std::int64_t start = (run_.first_block + std::min(index, run_.block_count - 1)) * run_.block;
      const float** rows = rows_of(index);
      for (std::int64_t row = first_row; row < end_row; ++row)
        rows[row] = samples_ + shuffle_(start + row) * size_;
    };

    look_up(begin);
    for (std::int64_t index = begin; index < end; ++index) {
      look_up(index + 1);
      activate(of_samples, rows_of(index), rows_of(index + 1), weights_[index % 2]);
      if (has_variance_) start_error(of_weights, weights_[index % 2]);
      self.barrier();
      finish_error(of_weights);
      self.barrier();
      update_weights(of_weights, weights_[index % 2], weights_[1 - index % 2]);
      for (std::int64_t panel = self.size() - 1 - self.rank(); panel < panels_; panel += self.size()) {
        update_bias_and_moments(panel * width);
      }
      self.barrier();
    }
  }

  void activate(Share share, const float* const* rows, const float* const* next_rows, const float* weights) {
    const Batch slope(run_.rule.slope);
    multiply(
        share, run_.block, [&](std::int64_t row) { return rows[row]; }, 1, weights, size_, {u_, pitch_},
        [=, u = u_, z = z_, bias = bias_, signs = signs_, pitch = pitch_, last = size_ - 1](
            std::int64_t row, std::int64_t col) {
          // The next block's samples are scattered over memory: fetch a piece of one with each batch.
          cpu::prefetch(next_rows[row] + std::min(col, last));
          const Batch value = Batch::load_aligned(u + row * pitch + col) + Batch::load_aligned(bias + col);
          value.store_aligned(u + row * pitch + col);
          (element::tanh_float32(value * slope) * Batch::load_aligned(signs + col))
              .store_aligned(z + row * pitch + col);
        });
  }

  /// The error's term in W W'. It needs no other thread's activations, so it comes before their barrier.
  void start_error(Share share, const float* weights) {
    const float scale = run_.rule.variance * static_cast<float>(run_.block);
    multiply(
        share, size_, [&](std::int64_t row) { return weights + row; }, pitch_, weights, size_,
        {error_, pitch_, scale}, [](std::int64_t, std::int64_t) {});
  }

  /// Minus the error: that term + z u' - block I.
  void finish_error(Share share) {
    multiply(
        share, size_, [&](std::int64_t row) { return u_ + row; }, pitch_, z_, run_.block,
        {error_, pitch_, 1, has_variance_ ? 1.0F : 0.0F},
        [&](std::int64_t row, std::int64_t col) {
          if (row >= col && row < col + lanes) error_[row * pitch_ + row] -= static_cast<float>(run_.block);
        });
  }

  void update_weights(Share share, const float* old, float* updated) {
    const Batch rate(static_cast<float>(-run_.rate));
    multiply(
        share, size_, [&](std::int64_t row) { return old + row * pitch_; }, 1, error_, size_,
        {updated, pitch_},
        [=, pitch = pitch_](std::int64_t row, std::int64_t col) {
          const std::int64_t at = row * pitch + col;
          fma(Batch::load_aligned(updated + at), rate, Batch::load_aligned(old + at))
              .store_aligned(updated + at);
        });
  }

  void update_bias_and_moments(std::int64_t first_col) {
    for (std::int64_t col = first_col; col < first_col + width; col += lanes) {
      const Batch bias = Batch::load_aligned(bias_ + col);
      Batch signed_y(0.0F), squares(0.0F), fourths(0.0F);
      for (std::int64_t at = col; at < run_.block * pitch_; at += pitch_) {
        const Batch u = Batch::load_aligned(u_ + at) - bias, power = u * u;
        signed_y += Batch::load_aligned(z_ + at);
        squares += power;
        fourths = fma(power, power, fourths);
      }
      const Batch gain(static_cast<float>(-run_.rate * run_.rule.bias_gain));
      fma(signed_y * Batch::load_aligned(signs_ + col), gain, bias).store_aligned(bias_ + col);
      (Batch::load_aligned(squares_ + col) + squares).store_aligned(squares_ + col);
      (Batch::load_aligned(fourths_ + col) + fourths).store_aligned(fourths_ + col);
    }
  }

  const BlockRun& run_;
  const Shuffle shuffle_ = run_.shuffle();
  const float* samples_;
  float* state_;
  std::int64_t size_;
  bool has_variance_ = run_.rule.variance != 0;
  int threads_ = thread_count();
  std::int64_t panels_ = divide_up(size_, width);
  // An odd number of lines, so that a column spreads over all the cache's sets.
  std::int64_t pitch_ = (divide_up(panels_ * width, line) | 1) * line;
  Buffer memory_{Device::cpu(), (3 * padded(size_) + 2 * padded(run_.block) + 4) * pitch_ * 4};
  /// For each thread, where the samples of this block and of the next are.
  Buffer row_lists_{Device::cpu(), run_.block * 2 * threads_* std::int64_t{sizeof(float*)}};
  float *weights_[2]{}, *error_{}, *u_{}, *z_{}, *bias_{}, *signs_{}, *squares_{}, *fourths_{};
};

}  // namespace

template <cpu::Isa>
void run_blocks_simd(const BlockRun& run, const float* samples, float* state, std::int64_t size) {
  cpu::with_tile_width<float>(size, [&]<int batches> { Trainer<batches>(run, samples, state, size).run(); });
}

template void run_blocks_simd<cpu::this_isa>(const BlockRun&, const float*, float*, std::int64_t);

}  // namespace anymat::ica
