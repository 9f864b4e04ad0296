#include "anymat/dataset.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

#include "anymat/terminal.h"
#include "io/npy.h"
#include "runtime/os.h"
#include "support/recordings.h"
#include "support/settings.h"

namespace anymat::io {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Files {
 public:
  Files(std::initializer_list<std::string> contents) {
    for (const std::string& content : contents) paths.push_back(files_.emplace_back(content, "").path());
  }

  std::string name() const { return to_utf8(paths[0]); }

  std::vector<std::filesystem::path> paths;

 private:
  std::deque<ScratchFile> files_;
};

/// All that a source gives, with sparse rows as dense ones.
struct Rows {
  std::vector<double> x, y, weights;
  Schema schema;
  std::string identity;

  void append(const Samples& samples) {
    for (const auto& [all, part] : {std::pair(&x, samples.x), {&y, samples.y}, {&weights, samples.weights}}) {
      const std::vector<double> values = part.to_dense().to_vector<double>();
      all->insert(all->end(), values.begin(), values.end());
    }
  }

  bool operator==(const Rows& other) const {
    Record own, others;
    schema.store(own);
    other.schema.store(others);
    return x == other.x && y == other.y && weights == other.weights && identity == other.identity &&
           pack_record(own) == pack_record(others);
  }
};

std::unique_ptr<Source> opened(const Files& files, const ReadOptions& options) {
  Progress silent;
  return open(files.paths, options, silent);
}

Rows rows_of(Source& source) {
  Rows rows{{}, {}, {}, source.schema(), source.identity()};
  const Samples& layout = source.extent().layout;
  for (std::size_t block = 0; block < source.extent().blocks.size(); ++block) {
    const Samples samples = source.read(block);
    EXPECT_EQ(samples.rows(), source.extent().blocks[block]);
    for (const auto& [part, model] : {std::pair(samples.x, layout.x), {samples.y, layout.y}}) {
      EXPECT_TRUE(part.cols() == model.cols() && part.dtype() == model.dtype() &&
                  part.is_sparse() == model.is_sparse());
    }
    rows.append(samples);
  }
  return rows;
}

Rows rows_of(const Files& files, const ReadOptions& options) { return rows_of(*opened(files, options)); }

std::string refusal(const Files& files, const ReadOptions& options) {
  try {
    opened(files, options);
  } catch (const Error& error) {
    return error.what();
  }
  return "not refused";
}

std::string lines(int count, const std::function<std::string(int)>& line) {
  std::string text;
  for (int row = 0; row < count; ++row) text += line(row) + '\n';
  return text;
}

std::string libsvm_line(int row) {
  return fmt::format("{} {}:{} 9:0.5",
                     row % 3 == 0   ? "+1"
                     : row % 3 == 1 ? "1.0"
                                    : std::to_string(row / 9000),
                     row % 7 + 1, row);
}

std::string npy_of(const std::vector<float>& values, std::int64_t cols) {
  return npy_header("f4", {std::ssize(values) / cols, cols}) +
         std::string(reinterpret_cast<const char*>(values.data()), 4 * values.size());
}

/// lz4-java's stream, of blocks that are stored as they are.
std::string lz4_blocks(std::string_view text) {
  std::string stream;
  for (std::uint32_t size = 1; size > 0; text.remove_prefix(size)) {
    size = std::min<std::size_t>(text.size(), 5000);
    const std::uint32_t header[] = {size, size,
                                    size > 0 ? XXH32(text.data(), size, 0x9747b28c) & 0xFFFFFFF : 0};
    stream.append("LZ4Block\x16")
        .append(reinterpret_cast<const char*>(header), sizeof header)
        .append(text.substr(0, size));
  }
  return stream;
}

TEST(Dataset, EqualNumbersAreOneClassAsFirstSpelt) {
  const Rows rows =
      rows_of({"+1 1:1\n10 1:1\n1 1:1\n-0 1:1\n1.0 1:1\n2 1:1\n0 1:1\n"}, {.target = Target::classes});
  EXPECT_THAT(rows.schema.classes, ElementsAre("-0", "+1", "2", "10"));
  EXPECT_THAT(rows.y, ElementsAre(1, 3, 1, 0, 1, 2, 0));
  EXPECT_THAT(
      rows_of({"1,b\n2,10\n3,2\n4,\"NA\"\n"}, {.target = Target::classes, .header = false}).schema.classes,
      ElementsAre("10", "2", "NA", "b"));
  EXPECT_EQ(rows_of({"1,\"1,2\"\n2,\"1,20\"\n"}, {.target = Target::classes}).schema.classes.size(), 2U);
}

TEST(Dataset, OneRowWithSeveralLabelsGivesAllRowsMany) {
  const Rows rows = rows_of({"3 1:1\n 1:1\n", "12,3,3 1:1\n"}, {.target = Target::classes});
  EXPECT_TRUE(rows.schema.many_labels);
  EXPECT_THAT(rows.y, ElementsAre(1, 0, 0, 0, 1, 1));
}

TEST(Dataset, RefusesWhatCannotBeLearntFrom) {
  const ReadOptions classes{.target = Target::classes}, values{.target = Target::values};
  EXPECT_THAT(refusal({"a,b\n1,2\n3,NA\n"}, {}), HasSubstr("line 3, column 2 ('b'): the value is missing"));
  EXPECT_THAT(refusal({"1 1:1\n1 4:nan\n"}, {}), HasSubstr("line 2, feature 4: the value is missing or NaN"));
  EXPECT_THAT(refusal({"1 1:3e38 1:3e38\n"}, {}), HasSubstr("line 1: 6e+38 is too large for float32"));
  EXPECT_THAT(refusal({npy_of({1, 2, 3, HUGE_VALF}, 2)}, {}),
              HasSubstr("row 2, column 2: the value is infinite"));
  EXPECT_THAT(refusal({"1,2,setosa\n3,4,virginica\n"}, {}), HasSubstr("give --label 3"));
  EXPECT_THAT(refusal({"1,2,setosa\n3,4,virginica\n"}, values), HasSubstr("fit a classifier"));
  EXPECT_THAT(refusal({"1,a\n2,\n"}, classes), HasSubstr("line 2, column 2: the label is missing"));
  EXPECT_THAT(refusal({"1 1:1\n 2:1\n"}, classes), HasSubstr("line 2: the row has no label"));
  EXPECT_THAT(refusal({"1,-2,3\n"}, {.weight = "2"}), HasSubstr("the weight -2 is negative"));
  EXPECT_THAT(refusal({npy_of({1, 2}, 2)}, classes), HasSubstr("--labels FILE"));
  EXPECT_THAT(refusal({"3:1 4:1\n"}, classes), HasSubstr("--labels FILE"));
  EXPECT_THAT(refusal({"1,2,3\n"}, {.format = "ratings"}), HasSubstr("'als'"));
  EXPECT_THAT(refusal({"1::2::3\n"}, {}), HasSubstr("'als'"));
  EXPECT_THAT(refusal({lines(200, [](int row) { return fmt::format("1,{}.5", row); })}, classes),
              AllOf(HasSubstr("200 distinct values"), HasSubstr("regression")));
}

TEST(Dataset, AModelsLibsvmFilesMayBeNarrowerOrWider) {
  const Schema schema = opened({"a 0:1 2:1\nb 1:1\n"}, {.target = Target::classes})->schema();
  const ReadOptions options{.target = Target::classes, .schema = schema};
  EXPECT_THAT(rows_of({"b 1:5\n"}, options).x, ElementsAre(0, 5, 0));
  const Rows wider = rows_of({"b 2:5 3:6 90:7\nc 1:8\n"}, options);
  EXPECT_THAT(wider.x, ElementsAre(0, 0, 5, 0, 8, 0));
  EXPECT_THAT(wider.y, ElementsAre(1, -1));
  EXPECT_THAT(rows_of({"2:5\n"}, {.target = Target::classes, .schema = schema, .needs_labels = false}).x,
              ElementsAre(0, 0, 5));

  ReadOptions from_one{.schema = opened({"a 2:1\n"}, {})->schema()};
  EXPECT_THAT([&] { rows_of({"a 0:4 1:5\n"}, from_one); },
              testing::ThrowsMessage<BadData>(HasSubstr("line 1 has an index 0")));
  from_one.first_index = 1;
  EXPECT_THAT(rows_of({"a 0:4 1:5\n"}, from_one).x, ElementsAre(5, 0));
  from_one.first_index = 0;
  EXPECT_THAT(rows_of({"a 0:4 1:5\n"}, from_one).x, ElementsAre(4, 5));
}

TEST(Dataset, AModelsTablesMayKeepOrLackTheirOtherColumns) {
  ReadOptions options{.target = Target::classes, .label = "kind", .weight = "w", .ignore = {"id"}};
  Record record;
  opened({"id,kind,a,w,b\nx,p,1,1,2\ny,q,3,1,4\n"}, options)->schema().store(record);
  options = {.target = Target::classes, .schema = Schema::from(record)};
  for (const char* const text : {"b,other,a,kind\n6,z,5,q\n", "x,q,5,1,6\n", "x,q,5,6\n", "q,5,6\n"}) {
    const Rows rows = rows_of({text}, options);
    EXPECT_THAT(rows.x, ElementsAre(5, 6)) << text;
    EXPECT_THAT(rows.y, ElementsAre(1)) << text;
  }
  EXPECT_THAT(refusal({"5,6\n"}, options), HasSubstr("holds no labels"));
  EXPECT_THAT(refusal({"a,c,kind\n5,6,q\n"}, options), HasSubstr("no column 'b'"));
  EXPECT_THAT(refusal({"5\n"}, options), HasSubstr("fitted on 2"));
  options.needs_labels = false;
  for (const char* const text : {"b,a\n6,5\n", "5,6\n", "x,,5,1,6\n"}) {
    const Rows rows = rows_of({text}, options);
    EXPECT_THAT(rows.x, ElementsAre(5, 6)) << text;
    EXPECT_TRUE(rows.y.empty());
  }
}

TEST(Dataset, RatingsAreCodesOfUsersAndItems) {
  const Rows rows = rows_of({"10,b,0\n9,a,4.5\n09,b,1\n"}, {.target = Target::ratings});
  EXPECT_THAT(rows.schema.users, ElementsAre("09", "9", "10"));
  EXPECT_THAT(rows.x, ElementsAre(2, 1, 1, 0, 0, 1));
  EXPECT_THAT(rows.y, ElementsAre(0, 4.5, 1));
  for (const char* const pairs : {"ann,x\nbo,7\ncy,z\n", "User ID,film\nann,x\nbo,y\ncy,z\n"})
    EXPECT_THAT(rows_of({pairs}, {.target = Target::ratings}).y, ElementsAre(1, 1, 1));
  EXPECT_THAT(
      rows_of({"9,c\n009,b\n"}, {.target = Target::ratings, .schema = rows.schema, .needs_labels = false}).x,
      ElementsAre(1, -1, -1, 1));
  for (const std::string& content :
       {std::string("%%MatrixMarket matrix coordinate real general\n4 9 2\n4 7 0\n2 9 5\n"),
        npy_of({2, 9, 5, 4, 7, 0}, 3)}) {
    const Rows found = rows_of({content}, {.target = Target::ratings});
    EXPECT_THAT(found.schema.items, ElementsAre("7", "9"));
    EXPECT_THAT(found.x, ElementsAre(0, 1, 1, 0));
    EXPECT_THAT(found.y, ElementsAre(5, 0));
  }
}

TEST(Dataset, BlocksAreTheSameOnAnyThreadsAndFromTheTemporaryFile) {
  const Files files{lines(30'000, libsvm_line), "", lines(9'000, libsvm_line)};
  const auto in_memory = opened(files, {.target = Target::classes});
  EXPECT_TRUE(in_memory->extent().is_in_memory);
  EXPECT_THAT(in_memory->extent().blocks, ElementsAre(39'000));
  const Rows expected = rows_of(*in_memory);
  const int threads = thread_count();
  std::vector<std::vector<std::int64_t>> cuts;
  for (const int count : {1, 3}) {
    set_thread_count(count);
    const auto source = opened(files, {.target = Target::classes, .memory = 400'000});
    EXPECT_TRUE(!source->extent().is_in_memory && source->extent().reads_in_any_order);
    cuts.push_back(source->extent().blocks);
    source->read(cuts.back().size() - 1);
    EXPECT_TRUE(rows_of(*source) == expected);
  }
  set_thread_count(threads);
  EXPECT_GT(cuts[0].size(), 5U);
  EXPECT_EQ(cuts[0], cuts[1]);
}

/// While it lives, the temporary folder does not exist.
class NoTemporaryFolder {
  static constexpr const char* name = os::is_windows ? "TMP" : "TMPDIR";
  WithSetting setting_{name, os::environment(name).value_or("") + "/absent/folder"};
};

TEST(Dataset, WithoutRoomItParsesAgainAndNoticesAChange) {
  std::string text = lines(30'000, libsvm_line);
  const Files files{text};
  const Rows expected = rows_of(files, {.target = Target::classes});
  const NoTemporaryFolder guard;
  const auto source = opened(files, {.target = Target::classes, .memory = 200'000});
  EXPECT_FALSE(source->extent().reads_in_any_order);
  EXPECT_TRUE(rows_of(*source) == expected);
  EXPECT_TRUE(rows_of(*source) == expected);
  for (const char letter : {'6', 'x'}) {
    text[text.size() - 2] = letter;
    std::ofstream(files.paths[0], std::ios::binary) << text;
    EXPECT_THAT([&] { rows_of(*source); },
                testing::ThrowsMessage<Error>(HasSubstr("changed while being read")));
  }
}

TEST(Dataset, TheIdentityTellsDataAndItsReadingApart) {
  const std::string identity = opened({"1,2,3\n4,5,6\n"}, {.target = Target::values})->identity();
  EXPECT_EQ(identity, opened({"1,2,3\n4,5,6\n"}, {.target = Target::values})->identity());
  EXPECT_NE(identity, opened({"1,2,3\n4,5,7\n"}, {.target = Target::values})->identity());
  EXPECT_NE(identity, opened({"1,2,3\n4,5,6\n"}, {.target = Target::values, .label = "1"})->identity());
  const std::string start = "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 3\n";
  for (const Target target : {Target::none, Target::ratings})
    EXPECT_NE(opened({start + "2 1 4\n"}, {.target = target})->identity(),
              opened({start + "2 2 4\n"}, {.target = target})->identity());
}

/// Ranks that are threads, and gather once.
struct Meeting {
  std::mutex mutex;
  std::condition_variable arrival;
  std::vector<std::string> given;
  int arrived = 0;
};

class ThreadRank final : public Ranks {
 public:
  ThreadRank(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(meeting_.given.size()); }

  std::vector<std::string> gather(std::string_view bytes) override {
    std::unique_lock lock(meeting_.mutex);
    meeting_.given[rank_] = bytes;
    ++meeting_.arrived;
    meeting_.arrival.notify_all();
    meeting_.arrival.wait(lock, [&] { return meeting_.arrived == size(); });
    return meeting_.given;
  }

 private:
  Meeting& meeting_;
  int rank_;
};

void on_ranks(int count, const ReadOptions& options,
              const std::function<void(int, const ReadOptions&)>& body) {
  Meeting meeting;
  meeting.given.resize(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int rank = 0; rank < count; ++rank) {
    threads.emplace_back([&, rank] {
      ThreadRank ranks(meeting, rank);
      ReadOptions own = options;
      own.ranks = &ranks;
      body(rank, own);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

void expect_ranks_to_agree(const Files& files, const ReadOptions& options, bool is_large = true) {
  const Rows expected = rows_of(files, options);
  for (const int count : {2, 5}) {
    std::vector<std::unique_ptr<Source>> sources(count);
    on_ranks(count, options, [&](int rank, const ReadOptions& own) { sources[rank] = opened(files, own); });
    Rows joined{};
    std::int64_t rows = 0;
    for (const auto& source : sources) {
      const Source::Extent& extent = source->extent();
      EXPECT_EQ(extent.first_row, rows);
      EXPECT_TRUE(!is_large || !extent.blocks.empty());
      for (std::size_t block = 0; block < extent.blocks.size(); ++block) joined.append(source->read(block));
      rows += std::accumulate(extent.blocks.begin(), extent.blocks.end(), std::int64_t{0});
      EXPECT_TRUE(
          (Rows{expected.x, expected.y, expected.weights, source->schema(), source->identity()} == expected));
    }
    EXPECT_EQ(sources[0]->extent().total_rows, rows);
    EXPECT_TRUE(joined.x == expected.x && joined.y == expected.y);
  }
}

TEST(Dataset, RanksTogetherReadWhatOneProcessDoes) {
  const ReadOptions classes{.target = Target::classes, .memory = 300'000};
  expect_ranks_to_agree({lines(40'000, libsvm_line) + "7,8 0:1 12:1\n"}, classes);
  expect_ranks_to_agree({lines(20'000, libsvm_line), "", "5 3:1", lines(30'000, libsvm_line)}, classes);
  expect_ranks_to_agree({lz4_blocks(lines(40'000, libsvm_line))}, classes);
  expect_ranks_to_agree({"1 1:1\n" + lines(30'000, [](int) { return "# a comment"; })}, classes, false);
  expect_ranks_to_agree({"a,y\n1,b\n2,a\n"}, classes, false);
  // Each line within the quotes looks like a row.
  expect_ranks_to_agree(
      {"a,y\n" +
       lines(20'000, [](int row) { return fmt::format("{},\"{}\n1,a\n2,b\n3,c\"", row, row % 9); })},
      classes);
  expect_ranks_to_agree(
      {lines(40'000,
             [](int row) { return fmt::format("user{}::{}::{}", row / 7, row * 31 % 1000, row % 5); })},
      {.target = Target::ratings});
  expect_ranks_to_agree({"%%MatrixMarket matrix coordinate pattern general\n200000 2 1\n199999 2\n"}, {});
}

TEST(Dataset, LabelFilesPairWithRowsAcrossBlocksAndRanks) {
  std::vector<float> values(240'000);
  std::iota(values.begin(), values.end(), 0);
  const Files data{npy_of(values, 3)},
      labels{lines(80'000, [](int row) { return std::to_string(row % 11); })};
  const ReadOptions options{.target = Target::classes, .labels = labels.name(), .memory = 400'000};
  const Rows rows = rows_of(data, options);
  ASSERT_EQ(rows.y.size(), 80'000U);
  for (int row = 0; row < 80'000; ++row) ASSERT_TRUE(rows.y[row] == row % 11 && rows.x[3 * row] == 3 * row);
  expect_ranks_to_agree(data, options);

  const Files two{"1,2\n3,4\n"}, marks{"0 1 0\n1 1 0\n"};
  EXPECT_THAT(rows_of(two, {.target = Target::classes, .labels = marks.name()}).y,
              ElementsAre(0, 1, 0, 1, 1, 0));
  EXPECT_THAT(rows_of(two, {.target = Target::values, .labels = marks.name()}).y,
              ElementsAre(0, 1, 0, 1, 1, 0));
}

TEST(Dataset, AllRanksReportTheFirstBadLine) {
  const Files files{
      lines(40'000, [](int row) { return row == 25'000 || row == 39'000 ? "1 oops" : libsvm_line(row); })};
  on_ranks(4, {}, [&](int /*rank*/, const ReadOptions& own) {
    EXPECT_THAT(refusal(files, own), HasSubstr("line 25001: 'oops'"));
  });
}

}  // namespace
}  // namespace anymat::io
