#include "nets/layers/crf.h"

#include "anymat/linalg.h"
#include "anymat/nets_layers.h"
#include "anymat/ops.h"
#include "nets/tape.h"
#include "runtime/fail.h"

namespace anymat::nets {
namespace {

Chains chains_of(const Ragged& emissions, const std::vector<Weights>& layer) {
  require_alike("crf", emissions.values(), layer[0].variable);
  const Matrix &given = emissions.values().value(), &start = layer[0].variable.value();
  if (given.cols() != start.cols())
    fail<InvalidArgument>("crf: {} tags do not suit emissions of {}", start.cols(), given.describe());
  return {emissions.sequences(), given, start, layer[1].variable.value(), layer[2].variable.value()};
}

void run(Chains& chains) { chains.emissions.device().is_cpu() ? run_on_cpu(chains) : run_on_gpu(chains); }

}  // namespace

CRF::CRF(std::int64_t tags, const Setup& setup) {
  add_weights("start_transitions", 1, tags, true, 0.1, setup);
  add_weights("end_transitions", 1, tags, true, 0.1, setup);
  // A penalty would turn a forbidden transition into NaN.
  add_weights("transitions", tags, tags, false, 0.1, setup, /*is_penalized=*/false);
}

Variable CRF::loss(const Ragged& emissions, std::span<const std::int64_t> tags) const {
  const Sequences& sequences = emissions.sequences();
  const std::int64_t size = at(0).stored().cols();
  if (std::ssize(tags) != sequences.tokens())
    fail<InvalidArgument>("crf: {} tags do not suit {} tokens", tags.size(), sequences.tokens());
  const std::vector<std::int32_t> gold = checked_ids("crf", "tag", tags, size);
  const std::vector inputs{emissions.values(), at(0), at(1), at(2)};
  Chains chains = chains_of(emissions, weights());
  chains.tags = row_of(gold, chains.emissions.device());
  chains.losses = Matrix::empty(sequences.size(), 1, chains.emissions.dtype(), chains.emissions.device());
  chains.wants_gradients = is_recorded(inputs);
  run(chains);
  const auto backward = [=, slopes = chains.slopes, counts = chains.counts](std::span<const Matrix> given) {
    const Matrix scales = expand(Variable(given[0]), sequences).values().value();
    const Matrix sums =
        matmul(given[0].t(), counts).reshape(size + 2, counts.cols() / (size + 2)).slice_cols(0, size);
    return std::vector<Gradient>{
        {slopes * scales}, {sums.slice_rows(0, 1)}, {sums.slice_rows(1, 2)}, {sums.slice_rows(2, size + 2)}};
  };
  return record(std::vector{chains.losses}, inputs, backward).front();
}

Matrix CRF::decode(const Ragged& emissions) const {
  Chains chains = chains_of(emissions, weights());
  chains.tags = Matrix::empty(chains.emissions.rows(), 1, DType::int32, chains.emissions.device());
  run(chains);
  return chains.tags;
}

}  // namespace anymat::nets
