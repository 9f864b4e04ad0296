#include "nets/tape.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <utility>

#include "anymat/indexing.h"
#include "anymat/ops.h"
#include "matrix/checks.h"
#include "nets/row_sums.h"
#include "runtime/fail.h"
#include "runtime/memory.h"

namespace anymat::nets {
namespace {

thread_local bool is_recording = true;

Node& weights_of(const Variable& variable) {
  if (!variable.is_weights()) fail<InvalidArgument>("only weights keep a gradient, not constants or results");
  return *variable.node();
}

}  // namespace

struct Tape {
  static std::vector<Variable> add(std::vector<Matrix> results, const std::vector<Variable>& inputs,
                                   Backward backward) {
    static std::atomic<std::uint64_t> calls = 0;
    std::shared_ptr<Node> node;
    if (is_recorded(inputs)) {
      node = std::make_shared<Node>();
      node->serial = ++calls;
      node->results = results.size();
      node->backward = std::move(backward);
      for (const Variable& input : inputs)
        node->inputs.push_back({input.node_, input.place_, input.value_.rows()});
    }
    std::vector<Variable> made(results.size());
    for (std::size_t place = 0; place < made.size(); ++place) {
      if (is_omitted(results[place])) continue;
      made[place].value_ = std::move(results[place]);
      made[place].node_ = node;
      made[place].place_ = place;
    }
    return made;
  }
};

Node::~Node() {
  // In a loop, as a long chain of destructors would overflow the stack.
  std::vector<Edge> left = std::move(inputs);
  while (!left.empty()) {
    const Edge edge = std::move(left.back());
    left.pop_back();
    if (edge.node.use_count() != 1) continue;
    for (Edge& next : std::exchange(edge.node->inputs, {})) left.push_back(std::move(next));
  }
}

Variable::Variable(Matrix value) : value_(std::move(value)) {
  if (!is_float(value_.dtype())) fail<WrongType>("a network computes in floats, not {}", value_.describe());
}

Variable Variable::trainable(const Matrix& value, bool is_penalized) {
  Variable made(value.is_contiguous() && value.is_writable() ? value : value.copy());
  made.node_ = std::make_shared<Node>();
  made.node_->is_penalized = is_penalized;
  return made;
}

bool Variable::is_weights() const { return node_ && node_->is_weights(); }

const Matrix& Variable::value() const {
  if (node_ && node_->may_be_owed) {
    node_->catch_up({});
    node_->may_be_owed = false;
  }
  return value_;
}

Matrix Variable::gradient() const { return dense(weights_of(*this).gradient, value_.rows()); }

void Variable::clear_gradient() const { weights_of(*this).gradient = {}; }

void Variable::backward() const {
  if (value_.size() != 1)
    fail<InvalidArgument>("backward: needs one number, not {}; take the sum or the mean", value_.describe());
  if (!node_) fail<InvalidArgument>("backward: this does not depend on any weights, or was not recorded");

  struct Waiting {
    std::shared_ptr<Node> node;
    std::vector<Matrix> gradients;
  };
  std::map<std::uint64_t, Waiting, std::greater<>> calls;
  std::map<std::shared_ptr<Node>, Gradient> totals;
  const auto pass = [&](const Node::Edge& edge, const Gradient& gradient) {
    if (!edge.node || is_omitted(gradient.values)) return;
    if (edge.node->is_weights()) {
      Gradient& total = totals.try_emplace(edge.node, edge.node->gradient).first->second;
      total = added(total, gradient, edge.rows);
      if (edge.node->on_gradient) edge.node->on_gradient(total);
      return;
    }
    Waiting& waiting = calls[edge.node->serial];
    waiting.node = edge.node;
    waiting.gradients.resize(edge.node->results);
    Matrix& total = waiting.gradients[edge.place];
    total = added({total}, {dense(gradient, edge.rows)}, edge.rows).values;
  };

  pass({node_, place_, 1}, {Matrix::full(1, 1, 1, value_.dtype(), value_.device())});
  while (!calls.empty()) {
    const Waiting call = std::move(calls.extract(calls.begin()).mapped());
    if (!call.node->backward) {
      fail(
          "backward: part of this loss has been through a backward pass already; compute it again, or detach "
          "the state that is carried between batches");
    }
    const std::vector<Gradient> gradients = std::exchange(call.node->backward, {})(call.gradients);
    const std::vector<Node::Edge> inputs = std::exchange(call.node->inputs, {});
    for (std::size_t i = 0; i < inputs.size(); ++i) pass(inputs[i], gradients.at(i));
  }
  for (auto& [node, total] : totals) node->gradient = std::move(total);
}

bool set_recording(bool on) { return std::exchange(is_recording, on); }

bool is_recorded(const std::vector<Variable>& inputs) {
  return is_recording && std::ranges::any_of(inputs, &Variable::needs_gradient);
}

Saved::Saved(const Matrix& matrix) : matrix_(matrix) {
  if (is_omitted(matrix)) return;
  if (is_recording && matrix.buffer()->is_shared()) matrix_ = matrix.copy();
  version_ = matrix_.buffer()->version();
}

const Matrix& Saved::get() const {
  if (!is_omitted(matrix_) && matrix_.buffer()->version() != version_) {
    fail(
        "backward: a matrix of {} has changed since the forward pass; call backward before the optimizer's "
        "step, and write into copies",
        matrix_.describe());
  }
  return matrix_;
}

std::vector<Variable> record(std::vector<Matrix> results, const std::vector<Variable>& inputs,
                             Backward backward) {
  return Tape::add(std::move(results), inputs, std::move(backward));
}

Variable record(Matrix result, const std::vector<Variable>& inputs,
                std::function<Matrix(std::size_t, const Matrix&)> backward) {
  std::vector<bool> wanted(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) wanted[i] = inputs[i].needs_gradient();
  const auto each = [wanted, backward = std::move(backward)](std::span<const Matrix> given) {
    std::vector<Gradient> gradients(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) gradients[i].values = backward(i, given[0]);
    }
    return gradients;
  };
  return Tape::add({std::move(result)}, inputs, each).front();
}

Matrix rows_on_device(const Gradient& gradient) {
  return is_omitted(gradient.rows_on_device) ? row_of(gradient.rows, gradient.values.device())
                                             : gradient.rows_on_device;
}

Matrix dense(const Gradient& gradient, std::int64_t rows) {
  const Matrix& values = gradient.values;
  if (gradient.rows.empty()) return values;
  Matrix whole = Matrix::full(rows, values.cols(), 0, values.dtype(), values.device());
  put(whole, row_of(gradient.rows, Device::cpu()), Axis::rows, values);
  return whole;
}

Gradient added(const Gradient& a, const Gradient& b, std::int64_t rows) {
  if (is_omitted(a.values)) return b;
  if (is_omitted(b.values)) return a;
  if (a.rows.empty() || b.rows.empty()) return {dense(a, rows) + dense(b, rows)};
  std::vector<std::int32_t> ids = a.rows;
  ids.insert(ids.end(), b.rows.begin(), b.rows.end());
  const auto [distinct, sums] = group_by_id(ids);
  return {sums.of(concatenate({Variable(a.values), Variable(b.values)}, Axis::rows).value()), distinct};
}

void require_alike(std::string_view call, const Variable& a, const Variable& b) {
  if (!a.is_given() || !b.is_given()) fail<InvalidArgument>("{}: an operand has no value", call);
  require_same_device(call, a.stored(), b.stored());
  if (a.stored().dtype() != b.stored().dtype())
    fail<WrongType>("{}: {} and {} must have one type", call, a.stored().describe(), b.stored().describe());
}

std::vector<std::int32_t> checked_ids(std::string_view call, std::string_view noun,
                                      std::span<const std::int64_t> ids, std::int64_t count) {
  const auto wrong = std::ranges::find_if(ids, [&](std::int64_t id) { return id < 0 || id >= count; });
  if (wrong != ids.end()) {
    fail<OutOfRange>("{}: {} {} at position {} is not from 0 to {}", call, noun, *wrong, wrong - ids.begin(),
                     count - 1);
  }
  return {ids.begin(), ids.end()};
}

std::vector<Matrix> rows_of(std::initializer_list<std::span<const std::int32_t>> parts, Device device) {
  std::int64_t end = 0;
  for (const auto& part : parts) end += std::ssize(part);
  const Matrix host = Matrix::empty(1, end, DType::int32);
  auto* next = host.host_data<std::int32_t>();
  for (const auto& part : parts) next = std::ranges::copy(part, next).out;
  const Matrix joined = host.to(device);
  std::vector<Matrix> rows;
  rows.reserve(parts.size());
  end = 0;
  for (const auto& part : parts) {
    rows.push_back(joined.slice_cols(end, end + std::ssize(part)));
    end += std::ssize(part);
  }
  return rows;
}

}  // namespace anymat::nets
