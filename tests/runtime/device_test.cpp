#include "anymat/device.h"

#include <gmock/gmock.h>

#include "anymat/terminal.h"

namespace anymat {
namespace {

TEST(Device, NamesAreReadAndWritten) {
  for (const char* name : {"cpu", "cuda:0", "cuda:12"}) EXPECT_EQ(parse_device(name)->name(), name);
  EXPECT_EQ(parse_device("cuda")->name(), "cuda:0");
  EXPECT_FALSE(parse_device("auto"));
}

TEST(Device, AWrongNameIsQuotedWithTheRightOnes) {
  for (const char* name :
       {"gpu", "CUDA", "cuda:", "cuda:-1", "cuda:1x", "cuda: 1", "cuda:99999999999", "cpu:0"}) {
    EXPECT_THAT([&] { parse_device(name); }, testing::ThrowsMessage<InvalidArgument>(
                                                 testing::HasSubstr(name + std::string("'; use auto"))));
  }
}

TEST(Terminal, PathsKeepTheirUnicode) {
  EXPECT_EQ(path_from_utf8("Zoë 脑电.edf"), std::filesystem::path(u"Zoë 脑电.edf"));
  EXPECT_EQ(to_utf8(u"Zoë 脑电.edf"), "Zoë 脑电.edf");
}

}  // namespace
}  // namespace anymat
