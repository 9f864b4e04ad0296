// Runs the steps that its arguments name, as "allocate=1024", and prints one line for each: its result, or
// the kind of error and the message. It is for cases that need a process to themselves.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <list>
#include <map>
#include <numeric>

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include "anymat/anymat.h"
#include "anymat/diagnosis.h"
#include "anymat/gemm.h"
#include "anymat/interruptible.h"
#include "runtime/cuda/gpu.h"
#include "runtime/memory.h"
#include "test_kernels.h"

namespace {

using namespace anymat;
using Text = const std::string&;

/// Where `matrices` works.
Device chosen = Device::cuda();

cuda::Gpu& gpu() { return cuda::Gpu::get(0); }

std::string choose(Text name, double cpu_seconds) {
  struct : Progress {
    void warn(Text message) override { warnings += " warning: " + message; }
    std::string warnings;
  } progress;
  chosen = choose_device(parse_device(name), cpu_seconds, progress);
  return chosen.name() + progress.warnings;
}

std::string describe(const cuda::GpuInfo& card) {
  return fmt::format("sm_{}, {} KiB shared, {} MiB{}{}", card.arch, card.shared_bytes >> 10,
                     card.memory_bytes >> 20, card.cooperative_launch ? ", cooperative" : "",
                     card.watchdog ? ", watchdog" : "");
}

void launch(Text body, std::int64_t shared_bytes) {
  gpu().launch(gpu().kernel(test_kernel(body)), {.shared_bytes = shared_bytes}, TestArguments{});
}

/// With a kernel of its own for each number.
std::string square_of(Text number) {
  const Matrix value = Matrix::from<float>({0}, 1, 1, Device::cuda());
  gpu().launch(gpu().kernel(test_kernel(fmt::format("a.values[i] = {0} * {0};", number))), {},
               TestArguments{static_cast<float*>(value.address()), 1});
  return fmt::format("{}", value.to_vector<float>()[0]);
}

/// Two uploads in a row, the first one's source overwritten at once.
bool survives_round_trip(std::int64_t count) {
  std::vector<int> sent(count);
  std::vector<int> received(2 * count);
  std::vector<int> expected(2 * count);
  std::iota(expected.begin(), expected.end(), 1);
  const std::int64_t bytes = count * 4;
  const Buffer buffer(Device::cuda(), 2 * bytes);
  for (const int half : {0, 1}) {
    std::copy_n(expected.begin() + half * count, count, sent.begin());
    gpu().upload(buffer.data() + half * bytes, sent.data(), bytes);
  }
  gpu().download(received.data(), buffer.data(), 2 * bytes);
  return received == expected;
}

/// One call for each kind of launch, on whole numbers: so any device that computes gives "8192000".
std::string use_matrices() {
  const Matrix ones = Matrix::full(160, 160, 1, DType::float32, chosen), wide = ones.astype(DType::float64);
  const Matrix order = Matrix::from<std::int64_t>({1, 0}, 1, 2);
  const Matrix products = matmul(ones, ones) + matmul(wide, wide);
  put(products, order, Axis::rows, take(products, order, Axis::rows));
  const Matrix drawn = softmax(Random(1).uniform(ones), Axis::cols);
  products.slice_rows(0, 1) += floor(drawn.slice_rows(0, 1));
  Progress progress;
  const Interruptible interruptible(progress);
  return fmt::format("{}", sum(products).item());
}

/// In four tiles, from pinned and from ordinary memory. The fakes do compute this.
std::string multiply_host_matrices() {
  constexpr std::int64_t m = 1024, n = 3, k = 5;
  const std::shared_ptr<void> pinned = allocate_pinned(m * k * 8);
  auto* const a = static_cast<double*>(pinned.get());
  std::iota(a, a + m * k, 0);
  std::vector<double> b(a, a + k * n), c(m * n, 1), wanted = c;
  for (std::int64_t at = 0; at < m * n; ++at) {
    for (std::int64_t term = 0; term < k; ++term) wanted[at] += a[at % m + term * m] * b[term + at / m * k];
  }
  gemm(
      {.m = m, .n = n, .k = k, .a = a, .lda = m, .b = b.data(), .ldb = k, .beta = 1, .c = c.data(), .ldc = m},
      {.devices = {Device::cuda()}, .tile = m / 4});
  return c == wanted ? "ok" : "wrong data";
}

void put_a_row() {
  put(Matrix::empty(100, 100, DType::float32, chosen), Matrix::from<std::int64_t>({1}, 1, 1), Axis::rows,
      Matrix::empty(1, 100, DType::float32, chosen));
}

/// The child runs the remaining steps.
void fork_and_wait() {
#ifndef _WIN32
  std::fflush(stdout);
  if (fork() == 0) return;
  int status = 0;
  wait(&status);
  _exit(status == 0 ? 0 : 1);
#endif
}

std::string run(Text step, Text value) {
  // Static, so that what is left is dropped while the process exits.
  static std::list<Buffer> buffers;
  if (step == "choose") return choose(value, HUGE_VAL);
  if (step == "choose_for_seconds") return choose("auto", std::stod(value));
  if (step == "square") return square_of(value);
  if (step == "host_product") return multiply_host_matrices();
  if (step == "matrices") return use_matrices();
  if (step == "describe") return describe(gpu().info());
  if (step == "round_trip") return survives_round_trip(std::stoll(value)) ? "ok" : "wrong data";

  const std::map<std::string, std::function<void()>> actions{
      {"allocate", [&] { buffers.emplace_back(Device::cuda(), std::stoll(value)); }},
      {"allocate_on_cpu", [&] { buffers.emplace_back(Device::cpu(), std::stoll(value)); }},
      {"drop", [&] { buffers.clear(); }},
      {"launch", [&] { launch(value, 0); }},
      {"launch_with_shared", [&] { launch("", std::stoll(value)); }},
      {"count_clusters",
       [] { gpu().resident_blocks(gpu().kernel(test_kernel("")), {.blocks = {2, 1, 1}, .cluster = 2}); }},
      {"gemm",
       [&] { gpu().gemm({false, false, false, std::stoll(value), 2, 3, 1, 0, {}, 1, {}, 1, {}, 1}); }},
      {"flush", [] { flush(chosen); }},
      {"put", put_a_row},
      {"hold_back",
       [&] { gpu().hold_back(reinterpret_cast<void*>(2)); }},  // The thread's own default stream.
      {"synchronize", [&] { gpu().synchronize(); }},
      {"fork", fork_and_wait}};
  actions.at(step)();
  return "ok";
}

std::string outcome_of(Text argument) {
  const std::size_t equals = argument.find('=');
  try {
    return run(argument.substr(0, equals), equals == std::string::npos ? "" : argument.substr(equals + 1));
  } catch (const SetupError& error) {
    return fmt::format("SetupError: {}", error.what());
  } catch (const OutOfMemory& error) {
    return fmt::format("OutOfMemory: {}", error.what());
  } catch (const std::exception& error) {
    return fmt::format("Error: {}", error.what());
  }
}

}  // namespace

int main(int argc, char** argv) try {
  for (int i = 1; i < argc; ++i) {
    std::string line = outcome_of(argv[i]);
    std::ranges::replace(line, '\n', ' ');
    std::puts(line.c_str());
  }
} catch (...) {
  return 1;
}
