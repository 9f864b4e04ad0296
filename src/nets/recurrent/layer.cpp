#include "nets/recurrent/layer.h"

#include "anymat/reductions.h"
#include "matrix/checks.h"
#include "nets/recurrent/cpu_plan.h"
#include "nets/recurrent/persistent.h"
#include "nets/recurrent/products.h"

namespace anymat::recurrent {
namespace {

constexpr auto float16 = cuda::TensorCores::float16;

/// A row of `blocks` blocks for each token.
Matrix by_token(const Pass& pass, int blocks, bool narrow) {
  const std::int64_t units = pass.options.hidden_size;
  return Matrix::empty(pass.schedule.tokens, blocks * (narrow ? narrow_block(units) / 2 : units),
                       narrow ? DType::int32 : pass.dtype(), pass.device());
}

void multiply_inputs(const Pass& pass, const Matrix& input, const Track& track) {
  const Matrix& weights = track.weights.input;
  const std::int64_t units = pass.options.hidden_size, tokens = input.rows();
  if (is_narrow(input))
    return multiply(input, narrowed(weights, units, float16).t(), track.inputs, 0, false, float16);
  if (!is_narrow(track.inputs))
    return multiply(input, weights.t(), track.inputs, 0, pass.options.full_precision);
  // A band of the product is rounded while it is in cache.
  constexpr std::int64_t band_size = 1 << 23;
  const std::int64_t each = divide_up(tokens, divide_up(tokens * weights.rows(), band_size));
  const Matrix room = Matrix::empty(each, weights.rows(), pass.dtype(), pass.device());
  for (std::int64_t first = 0; first < tokens; first += each) {
    const std::int64_t end = std::min(tokens, first + each), blocks = (end - first) * weights.rows() / units;
    const Matrix band = room.slice_rows(0, end - first);
    multiply(input.slice_rows(first, end), weights.t(), band, 0, false);
    fill_narrow(band.reshape(blocks, units), 0, float16,
                track.inputs.slice_rows(first, end).reshape(blocks, narrow_block(units) / 2));
  }
}

void run_sweeps(Pass& pass, bool persistent) {
  if (pass.schedule.tokens == 0) return;
  for (Track& track : pass.tracks) {
    if (shape_of(pass.options.cell).has_c && is_omitted(track.cell))
      track.cell = Matrix::full(track.hidden.rows(), track.hidden.cols(), 0, pass.dtype(), pass.device());
  }
  if (persistent) return run_persistent(pass);
  if (!pass.device().is_cpu() || pass.options.per_step || !is_worth_packing(pass.schedule))
    return run_steps(pass);
  cpu::dispatch([&]<cpu::Isa isa> { run_cpu_sweeps<isa>(pass); });
}

/// The gradients of a track's weights, from those of its slots.
class WeightGradients {
 public:
  WeightGradients(const Pass& pass, const Track& track) : pass_(pass), track_(track) {}

  /// `input` is narrow if the slots are.
  Weights of(const Matrix& input) const {
    Weights gradients{.input = of_input_weights(input), .recurrent = of_recurrent_weights()};
    if (is_omitted(track_.totals)) return gradients;
    const Matrix totals = sum(track_.totals, Axis::rows);
    const auto copy_of = [&](int begin, int end) {
      return totals.slice_cols(begin * units_, end * units_).copy();
    };
    if (pass_.options.peepholes) gradients.peepholes = copy_of(shape_.slots, shape_.slots + peephole_count);
    if (!pass_.options.bias) return gradients;
    gradients.input_bias = copy_of(0, shape_.gates);
    gradients.recurrent_bias = copy_of(0, shape_.gates);
    if (shape_.slots > shape_.gates) {
      gradients.recurrent_bias.slice_cols(shape_.split * units_, shape_.gates * units_)
          .assign(totals.slice_cols(shape_.gates * units_, shape_.slots * units_));
    }
    return gradients;
  }

 private:
  Matrix of_input_weights(const Matrix& input) const {
    const Matrix padded = padded_for(track_.weights.input);
    multiply(blocks(track_.slots, 0, shape_.gates).t(), input, padded, 0, pass_.options.full_precision);
    return without_padding(padded);
  }

  Matrix of_recurrent_weights() const {
    const Matrix padded = padded_for(track_.weights.recurrent);
    const auto fill = [&](int begin, int end, int operand) {
      const int slot = shape_.slot_of_sum(begin);
      multiply(blocks(track_.slots, slot, slot + end - begin).t(), blocks(track_.kept, operand, operand + 1),
               padded.slice_rows(begin * block_, end * block_), 0, pass_.options.full_precision);
    };
    fill(0, shape_.split, 0);
    if (shape_.split < shape_.gates) fill(shape_.split, shape_.gates, shape_.phases - 1);
    return without_padding(padded);
  }

  Matrix blocks(const Matrix& x, int begin, int end) const {
    const std::int64_t cols = is_narrow(x) ? block_ / 2 : block_;
    return x.slice_cols(begin * cols, end * cols);
  }

  Matrix padded_for(const Matrix& weights) const {
    return Matrix::empty(shape_.gates * block_, weights.cols(), weights.dtype(), weights.device());
  }

  Matrix without_padding(const Matrix& x) const {
    if (block_ == units_) return x;
    return x.reshape(shape_.gates, block_ * x.cols())
        .slice_cols(0, units_ * x.cols())
        .reshape(shape_.gates * units_, x.cols());
  }

  const Pass& pass_;
  const Track& track_;
  CellShape shape_ = shape_of(pass_.options.cell);
  std::int64_t units_ = pass_.options.hidden_size,
               block_ = is_narrow(track_.slots) ? narrow_block(units_) : units_;
};

}  // namespace

void forward_layer(Pass& pass, const Matrix& input, bool is_bounded, bool keep) {
  const CellShape shape = shape_of(pass.options.cell);
  const bool persistent = can_persist(pass, keep);
  const bool is_inputs_narrow = persistent && shape.saturates;
  // float16 has TF32's digits and twice its speed, which pays for the copies from this size on.
  const bool in_float16 = is_inputs_narrow && is_bounded && input.rows() >= 1024 &&
                          input.rows() * pass.tracks[0].weights.input.size() >= 1 << 30;
  const Matrix left = in_float16 ? narrowed(input, 0, float16) : input;
  for (Track& track : pass.tracks) {
    track.inputs = by_token(pass, shape.gates, is_inputs_narrow);
    multiply_inputs(pass, left, track);
    if (!keep) continue;
    track.gates = persistent == is_inputs_narrow ? track.inputs : by_token(pass, shape.gates, true);
    track.kept = by_token(pass, shape.has_extra ? 2 : 1, persistent);
  }
  run_sweeps(pass, persistent);
}

LayerGradients backward_layer(Pass& pass, const Matrix& input, const Wanted& wanted) {
  const Options& options = pass.options;
  const CellShape shape = shape_of(options.cell);
  const bool narrow = is_narrow(pass.tracks[0].gates);
  // A unit's gradients can take the place of its gates once those are loaded.
  const bool overwrites = !wanted.activations && shape.slots == shape.gates && shape.phases == 1 &&
                          !(narrow && exchanges_through_slots(pass));
  for (Track& track : pass.tracks) {
    track.slots = overwrites ? track.gates : by_token(pass, shape.slots, narrow);
    if (!wanted.weights || !(options.bias || options.peepholes)) continue;
    const int blocks = shape.slots + (options.peepholes ? peephole_count : 0);
    track.totals =
        Matrix::full(pass.schedule.sequences, blocks * options.hidden_size, 0, pass.dtype(), pass.device());
  }
  run_sweeps(pass, narrow);

  LayerGradients gradients;
  if (wanted.weights) {
    const Matrix factor = narrow ? narrowed(input) : input;
    for (const Track& track : pass.tracks)
      gradients.weights.push_back(WeightGradients(pass, track).of(factor));
  }
  if (!wanted.input) return gradients;
  gradients.input = Matrix::empty(input.rows(), input.cols(), input.dtype(), input.device());
  for (const Track& track : pass.tracks) {
    multiply(track.slots.slice_cols(0, track.slots.cols() / shape.slots * shape.gates),
             narrow ? narrowed(track.weights.input, options.hidden_size) : track.weights.input,
             gradients.input, &track == pass.tracks.data() ? 0 : 1, options.full_precision);
  }
  return gradients;
}

}  // namespace anymat::recurrent
