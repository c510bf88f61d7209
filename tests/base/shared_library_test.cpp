#include "base/shared_library.hpp"

#include <gmock/gmock.h>

#include "tests/support/files.hpp"

namespace tiletune {
namespace {

using ::testing::EndsWith;
using ::testing::StartsWith;
using ::testing::StrEq;
using ::testing::ThrowsMessage;

TEST(SharedLibrary, LoadsTheFirstThatIsThere) {
  const SharedLibrary library({"libabsent.so", "libm.so.6"});
  EXPECT_EQ(library.function<double(double)>("sqrt")(9), 3);
  EXPECT_EQ(library.find("absent"), nullptr);
  EXPECT_THAT([&] { library.function<void()>("absent"); },
              ThrowsMessage<LibraryError>(StrEq("libm.so.6 is too old: it has no absent")));
}

TEST(SharedLibrary, SaysWhyNoneLoads) {
  const testing::TemporaryDirectory folder;
  const std::string broken = folder.write("libbroken.so", "text");
  const auto loading = [](const std::vector<std::string>& names, const char* remedy) {
    return [=] { return SharedLibrary(names, remedy); };
  };
  EXPECT_THAT(loading({"libabsent.so"}, ""),
              ThrowsMessage<LibraryError>(StrEq("libabsent.so is not installed")));
  EXPECT_THAT(loading({"libabsent.so"}, "install it"), ThrowsMessage<LibraryError>(EndsWith("; install it")));
  EXPECT_THAT(loading({"libabsent.so", broken}, ""), ThrowsMessage<LibraryError>(StartsWith(broken)));
}

}  // namespace
}  // namespace tiletune
