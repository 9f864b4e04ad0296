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

/// `rounded` is the input in float16, or omitted.
void multiply_input(const Pass& pass, const Matrix& input, const Matrix& rounded, const Track& track) {
  const Matrix& weights = track.weights.input;
  const std::int64_t units = pass.options.hidden_size, blocks = input.rows() * weights.rows() / units;
  if (!is_narrow(track.inputs))
    return multiply(input, weights.t(), track.inputs, 0, pass.options.full_precision);
  if (!is_omitted(rounded))
    return multiply(rounded, narrowed(weights, units, float16).t(), track.inputs, 0, false, float16);
  const Matrix product = Matrix::empty(input.rows(), weights.rows(), pass.dtype(), pass.device());
  multiply(input, weights.t(), product, 0, false);
  fill_narrow(product.reshape(blocks, units), 0, float16,
              track.inputs.reshape(blocks, narrow_block(units) / 2));
}

void run_sweeps(Pass& pass) {
  if (pass.schedule.tokens == 0) return;
  for (Track& track : pass.tracks) {
    if (shape_of(pass.options.cell).has_c && is_omitted(track.cell))
      track.cell = Matrix::full(track.hidden.rows(), track.hidden.cols(), 0, pass.dtype(), pass.device());
  }
  if (pass.is_persistent) return run_persistent(pass);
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

Matrix multiply_inputs(Pass& pass, const Matrix& input, bool is_bounded, bool keep) {
  const CellShape shape = shape_of(pass.options.cell);
  pass.is_persistent = can_persist(pass, keep);
  const bool is_result_narrow = pass.is_persistent && shape.saturates;
  // float16 has TF32's digits and twice its speed, and needs no product in float32. That pays for its copies
  // from these sizes on.
  const Matrix& first = pass.tracks[0].weights.input;
  const bool in_float16 =
      is_result_narrow && (input.rows() * first.rows() >= 1 << 22 ||
                           (input.rows() >= 1024 && input.rows() * first.size() >= 1 << 30));
  const Matrix rounded = in_float16 ? narrowed(input, 0, float16) : Matrix();
  for (Track& track : pass.tracks) {
    track.inputs = by_token(pass, shape.gates, is_result_narrow);
    multiply_input(pass, input, rounded, track);
    if (in_float16 && !is_bounded)
      mend_product(input, track.weights.input, pass.options.hidden_size, track.inputs);
  }
  return in_float16 && is_bounded ? rounded : input;
}

void forward_layer(Pass& pass, bool keep) {
  if (!keep) return run_sweeps(pass);
  const CellShape shape = shape_of(pass.options.cell);
  for (Track& track : pass.tracks) {
    track.gates =
        pass.is_persistent == is_narrow(track.inputs) ? track.inputs : by_token(pass, shape.gates, true);
    track.kept = by_token(pass, shape.has_extra ? 2 : 1, pass.is_persistent);
  }
  run_sweeps(pass);
}

LayerGradients backward_layer(Pass& pass, const Matrix& input, const Wanted& wanted) {
  const Options& options = pass.options;
  const CellShape shape = shape_of(options.cell);
  const bool narrow = pass.is_persistent = is_narrow(pass.tracks[0].gates);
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
  run_sweeps(pass);

  LayerGradients gradients;
  if (wanted.weights) {
    const Matrix factor = is_narrow(input) ? as_bfloat16(input, !wanted.activations)
                          : narrow         ? narrowed(input)
                                           : input;
    for (const Track& track : pass.tracks)
      gradients.weights.push_back(WeightGradients(pass, track).of(factor));
  }
  if (!wanted.input) return gradients;
  // Their memory often suits the input's gradient.
  for (Track& track : pass.tracks) track.kept = {};
  gradients.input =
      Matrix::empty(input.rows(), pass.tracks[0].weights.input.cols(), pass.dtype(), pass.device());
  for (const Track& track : pass.tracks) {
    multiply(track.slots.slice_cols(0, track.slots.cols() / shape.slots * shape.gates),
             narrow ? narrowed(track.weights.input, options.hidden_size) : track.weights.input,
             gradients.input, &track == pass.tracks.data() ? 0 : 1, options.full_precision);
  }
  return gradients;
}

}  // namespace anymat::recurrent
