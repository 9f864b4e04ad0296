#include "io/sample_reader.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "anymat/terminal.h"
#include "io/input_file.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/fail.h"

namespace anymat::io {
namespace {

/// Leaves float32 room for centring and filtering.
constexpr double largest_value = 1e36;

/// Takes the stripe's number, the channel's row, the first sample's number and the physical values.
using Visitor = cpu::Callback<std::int64_t, std::size_t, std::int64_t, std::span<const double>>;

/// Streams the chosen signals in chunks that stay in cache. A stripe is a stretch of time that one thread
/// reads in order. Stripes depend on the file alone, so sums over them do not depend on the threads.
class Stream {
 public:
  Stream(const FileLayout& layout, const std::vector<std::size_t>& chosen)
      : layout_(layout),
        chosen_(chosen),
        run_(layout.signals[chosen.front()].samples_per_record),
        records_per_chunk_(chunk_bytes / layout.record_bytes),
        chunks_(records_per_chunk_ > 0 ? divide_up(layout.records, records_per_chunk_)
                                       : layout.records * divide_up(run_, piece_samples)) {}

  std::int64_t stripes() const { return std::min<std::int64_t>(chunks_, 64); }

  void visit(const Progress& progress, Visitor visitor) const {
    cpu::parallel_for(stripes(), [&](std::int64_t index) {
      Stripe stripe{index, InputFile(layout_.path), visitor};
      for (auto chunk = chunks_ * index / stripes(); chunk < chunks_ * (index + 1) / stripes(); ++chunk) {
        progress.throw_if_cancelled();
        if (records_per_chunk_ > 0) {
          visit_whole_records(stripe, chunk);
        } else {
          visit_part_of_record(stripe, chunk);
        }
      }
    });
  }

 private:
  static constexpr std::int64_t chunk_bytes = 1 << 19;
  static constexpr std::int64_t piece_samples = 1 << 14;

  struct Stripe {
    std::int64_t index;
    InputFile file;
    Visitor visitor;
    std::vector<char> bytes{};
    std::vector<double> values{};
  };

  static std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

  void visit_whole_records(Stripe& stripe, std::int64_t chunk) const {
    const std::int64_t first = chunk * records_per_chunk_;
    const std::int64_t records = std::min(records_per_chunk_, layout_.records - first);
    stripe.bytes.resize(records * layout_.record_bytes);
    stripe.values.resize(records * run_);
    stripe.file.read(layout_.first_byte + first * layout_.record_bytes, stripe.bytes);
    for (std::size_t row = 0; row < chosen_.size(); ++row) {
      const char* const bytes = stripe.bytes.data() + layout_.signals[chosen_[row]].first_byte;
      if (run_ == 1) {
        layout_.decoder(bytes, layout_.record_bytes, records, stripe.values.data());
      } else {
        for (std::int64_t record = 0; record < records; ++record) {
          layout_.decoder(bytes + record * layout_.record_bytes, layout_.sample_bytes, run_,
                          &stripe.values[record * run_]);
        }
      }
      deliver(stripe, row, first * run_);
    }
  }

  void visit_part_of_record(Stripe& stripe, std::int64_t chunk) const {
    const std::int64_t record = chunk / divide_up(run_, piece_samples);
    const std::int64_t first = chunk % divide_up(run_, piece_samples) * piece_samples;
    const std::int64_t count = std::min(piece_samples, run_ - first);
    stripe.bytes.resize(count * layout_.sample_bytes);
    stripe.values.resize(count);
    const auto offset = layout_.first_byte + record * layout_.record_bytes + first * layout_.sample_bytes;
    for (std::size_t row = 0; row < chosen_.size(); ++row) {
      stripe.file.read(offset + layout_.signals[chosen_[row]].first_byte, stripe.bytes);
      layout_.decoder(stripe.bytes.data(), layout_.sample_bytes, count, stripe.values.data());
      deliver(stripe, row, record * run_ + first);
    }
  }

  void deliver(Stripe& stripe, std::size_t row, std::int64_t first_sample) const {
    const SignalLayout signal = layout_.signals[chosen_[row]];
    for (double& value : stripe.values) value = value * signal.gain + signal.intercept;
    stripe.visitor(stripe.index, row, first_sample, stripe.values);
  }

  const FileLayout& layout_;
  const std::vector<std::size_t>& chosen_;
  std::int64_t run_, records_per_chunk_, chunks_;
};

/// What one stripe holds of one channel.
struct Tally {
  double sum = 0;
  double centred_squares = 0;
  std::int64_t first_unusable = -1;
  double unusable_value = 0;

  void add(std::int64_t first_sample, std::span<const double> values) {
    const auto is_unusable = [](double value) { return !(std::abs(value) <= largest_value); };
    double added = 0;
    for (const double& value : values) {
      if (is_unusable(value) && first_unusable < 0) {
        first_unusable = first_sample + (&value - values.data());
        unusable_value = value;
      }
      added += value;
    }
    sum += added;
  }
};

[[noreturn]] void refuse_value(const FileLayout& layout, const Signal& signal, const Tally& tally) {
  const double value = tally.unusable_value;
  const std::string what = std::isnan(value)   ? "NaN"
                           : std::isinf(value) ? "infinite"
                                               : format_text("{:g}, too large for float32,", value);
  fail("'{}': channel {} is {} at sample {} (counting from 0); repair the data, or exclude the channel",
       to_utf8(layout.path), signal.label, what, tally.first_unusable);
}

void check_choice(const std::vector<Signal>& signals, const std::vector<std::size_t>& chosen) {
  if (chosen.empty() || std::ssize(chosen) > max_channels) {
    fail<InvalidArgument>("cannot read {} channels at once; choose from 1 to {}", chosen.size(),
                          max_channels);
  }
  for (const std::size_t index : chosen) {
    if (index >= signals.size()) {
      fail<InvalidArgument>("cannot read signal {}: the file's are 0 to {}", index, signals.size() - 1);
    }
    const Signal& first = signals[chosen.front()];
    const Signal& signal = signals[index];
    if (signal.samples == 0) fail("channel {} has no samples; exclude it", signal.label);
    if (signal.samples != first.samples) {
      fail<InvalidArgument>(
          "channel {} is sampled at {:g} Hz, but {} at {:g} Hz; choose channels of one rate", first.label,
          first.sample_rate, signal.label, signal.sample_rate);
    }
  }
}

}  // namespace

Recording read_samples(const FileLayout& layout, const std::vector<Signal>& signals,
                       const std::vector<std::size_t>& chosen, Progress& progress) {
  check_choice(signals, chosen);
  const std::int64_t samples = signals[chosen.front()].samples;
  Recording recording{Matrix::empty(std::ssize(chosen), samples, DType::float32)};
  const Stream stream(layout, chosen);
  std::vector tallies(chosen.size(), std::vector<Tally>(stream.stripes()));

  // Two passes, as the mean must come off before a value is rounded to float32.
  progress.update("Reading", 0);
  stream.visit(progress, [&](std::int64_t stripe, std::size_t row, std::int64_t first,
                             std::span<const double> values) { tallies[row][stripe].add(first, values); });
  for (std::size_t row = 0; row < chosen.size(); ++row) {
    double sum = 0;
    for (const Tally& tally : tallies[row]) {
      if (tally.first_unusable >= 0) refuse_value(layout, signals[chosen[row]], tally);
      sum += tally.sum;
    }
    recording.offsets.push_back(sum / samples);
  }

  progress.update("Reading", 0.5);
  float* const data = recording.data.host_data<float>();
  stream.visit(progress,
               [&](std::int64_t stripe, std::size_t row, std::int64_t first, std::span<const double> values) {
                 const double offset = recording.offsets[row];
                 float* target = data + row * samples + first;
                 double squares = 0;
                 for (const double value : values) {
                   *target++ = static_cast<float>(value - offset);
                   squares += (value - offset) * (value - offset);
                 }
                 tallies[row][stripe].centred_squares += squares;
               });

  // A float's step grows with its size. The typical size counts: one spike adds little rounding noise.
  for (std::size_t row = 0; row < chosen.size(); ++row) {
    double squares = 0;
    for (const Tally& tally : tallies[row]) squares += tally.centred_squares;
    const double deviation = std::sqrt(squares / samples);
    const double stored_step = layout.epsilon > 0
                                   ? layout.epsilon * std::hypot(deviation, recording.offsets[row])
                                   : std::abs(layout.signals[chosen[row]].gain);
    recording.resolutions.push_back(std::max(stored_step, std::numeric_limits<float>::epsilon() * deviation));
  }
  return recording;
}

}  // namespace anymat::io
