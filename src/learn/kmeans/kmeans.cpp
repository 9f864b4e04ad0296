#include <utility>

#include "anymat/ops.h"
#include "learn/kmeans/seeds.h"
#include "learn/kmeans/training.h"

namespace anymat::learn {
namespace {

class Lloyd final : public CentreTraining {
 public:
  Lloyd(KMeans& model, train::Batches& data)
      : CentreTraining(model, data), least_shift_(model.tol * mean(moments_.variance).item()) {}

  std::int64_t most_iterations() const override { return 300; }

  bool iterate() override {
    const Centres centres = searchable();
    if (!data_.is_resident()) sums_.clear();
    data_.for_each([&](const train::Batch& batch) {
      const Matrix labels = nearest(batch.x, centres, memory_for(batch));
      if (!data_.is_resident()) return sums_.move(batch, {}, labels);
      if (labels_.size() <= batch.index) labels_.resize(batch.index + 1);
      sums_.move(batch, std::exchange(labels_[batch.index], labels), labels);
    });
    const std::int64_t width = data_.features();
    const Matrix totals = data_.sum_over_ranks(sums_.totals()), weights = totals.slice_cols(width, width + 1);
    const Matrix is_empty = logical_or(totals.slice_cols(width + 1, width + 2) < 0.5, weights <= 0);
    centres_ = where(is_empty, centres.values, totals.slice_cols(0, width) / weights,
                     Matrix::empty(centres_.rows(), width, data_.dtype(), data_.device()));

    const Matrix summary = data_.zeros(1, 2, DType::float64);
    sum(square(centres_ - centres.values), Axis::all, summary.slice_cols(0, 1));
    sum(is_empty, Axis::all, summary.slice_cols(1, 2));
    const std::vector<double> found = summary.to_vector<double>();
    if (found[1] == 0) return !(found[0] > least_shift_);
    reseed(data_, searchable(), is_empty);
    return !(sum(square(centres_ - centres.values)).item() > least_shift_);
  }

  void finish() override {
    publish();
    const std::int64_t width = data_.features();
    model_.state = {{"_masses", data_.sum_over_ranks(sums_.totals()).slice_cols(width, width + 1).copy()}};
    label_all_rows();
  }

 private:
  double least_shift_;
  std::vector<Matrix> labels_;
};

}  // namespace

std::vector<Field> KMeans::model_fields() {
  return {
      {"n_clusters", &n_clusters, "How many clusters to find", 1, 1 << 24},
      {.name = "init",
       .place = &init,
       .help = "How to choose the first centres",
       .choices = {"k-means++", "random"}},
      {"init_centers", &init_centers},
      {"n_init", &n_init, "Starts to compare on a sample (default: 4, or 1 for over 32 clusters)", 1, 1e6},
      {"tol", &tol, "Stop when the centres' squared moves sum to less than this times a feature's variance"},
      {"cluster_centers_", &cluster_centers},
      {"inertia_", &inertia},
      {"labels_", &labels}};
}

Record KMeans::to_record() const {
  Record record = Learner::to_record();
  record.erase("labels_");
  return record;
}

void KMeans::check_shapes(bool continues) const {
  check_table("cluster_centers_", cluster_centers, continues ? std::optional(n_clusters) : std::nullopt);
}

train::Needs KMeans::needs(const io::Schema& /*data*/, bool partial) const {
  return {.width = n_clusters, .takes_weights = true, .mixed = partial, .works_in_slices = true, .kept = 16};
}

std::unique_ptr<train::Training> KMeans::training(train::Loop& loop, bool partial) {
  if (partial) return minibatch_training(*this, loop, {.is_partial = true});
  return std::make_unique<Lloyd>(*this, loop.data());
}

Learner::Predictor KMeans::predictor(Output output, const train::Batches& data) const {
  const Matrix values = data.placed(cluster_centers);
  const Centres centres(values, mean(values, Axis::rows), data.layout().x.is_sparse());
  if (output == Output::predictions) return [centres](const Features& x) { return nearest(x, centres); };
  if (output != Output::factors) return {};
  return [centres](const Features& x) { return sqrt(squared_distances(x, centres)); };
}

Metrics KMeans::measure(train::Batches& data) const {
  const Matrix values = data.placed(cluster_centers), total = data.zeros(1, 1, DType::float64);
  const Centres centres(values, mean(values, Axis::rows), data.layout().x.is_sparse());
  data.for_each([&](const train::Batch& batch) {
    add_sum(total, batch.weighted(squared_distances(batch.x, centres, nearest(batch.x, centres))));
  });
  return {{"inertia", data.sum_over_ranks(total).item()}};
}

}  // namespace anymat::learn
