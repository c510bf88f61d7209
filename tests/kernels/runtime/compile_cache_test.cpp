#include "kernels/runtime/compile_cache.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "tests/support/files.hpp"

namespace tiletune {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

class CountingCompiler final : public Compiler {
 public:
  std::string version() const override { return name; }
  std::string options() const override { return flags; }
  CodeObject compile(const KernelSource& source) const override {
    ++compilations;
    if (source.text == "broken") throw CompileError("it does not compile");
    return {.image = "\n\0\x7f"s + source.text,
            .registers = 96,
            .static_shared_bytes = 8,
            .spilled_bytes = 4,
            .serialized = true};
  }

  std::string name = "counting-1";
  std::string flags = "-O3";
  mutable std::atomic<int> compilations = 0;
};

class CompileCache : public ::testing::Test {
 protected:
  CompileCache() { setenv("TILETUNE_CACHE", directory.path().c_str(), 1); }
  ~CompileCache() override { unsetenv("TILETUNE_CACHE"); }

  fs::path entry_of(const KernelSource& source) const {
    return directory / (cache_key(compiler, source) + ".code");
  }

  testing::TemporaryDirectory directory;
  CountingCompiler compiler;
  const KernelSource kernel{"kernel", "text"};
};

TEST_F(CompileCache, ReturnsAllThatWasCompiled) {
  compile_cached(compiler, kernel);
  const CodeObject code = compile_cached(compiler, kernel);
  EXPECT_EQ(compiler.compilations, 1);
  EXPECT_EQ(code.image, "\n\0\x7ftext"s);
  EXPECT_EQ(code.registers, 96);
  EXPECT_EQ(code.static_shared_bytes, 8);
  EXPECT_EQ(code.spilled_bytes, 4);
  EXPECT_TRUE(code.serialized);
}

TEST_F(CompileCache, IsKeyedBySourceOptionsAndCompiler) {
  compile_cached(compiler, kernel);
  compile_cached(compiler, {"kernel", "other text"});
  compiler.flags = "-O2";
  compile_cached(compiler, kernel);
  compiler.name = "counting-2";
  compile_cached(compiler, kernel);
  EXPECT_EQ(compiler.compilations, 4);
}

TEST_F(CompileCache, CompilesATruncatedEntryAgain) {
  const std::string image = compile_cached(compiler, kernel).image;
  fs::resize_file(entry_of(kernel), fs::file_size(entry_of(kernel)) - 1);
  EXPECT_EQ(compile_cached(compiler, kernel).image, image);
  EXPECT_EQ(compiler.compilations, 2);
}

TEST_F(CompileCache, CompilesOnceForManyThreads) {
  {
    std::vector<std::jthread> threads(8);
    for (auto& thread : threads) thread = std::jthread([this] { compile_cached(compiler, kernel); });
  }
  EXPECT_EQ(compiler.compilations, 1);
}

TEST_F(CompileCache, DoesNotRememberAFailure) {
  EXPECT_THROW(compile_cached(compiler, {"kernel", "broken"}), CompileError);
  EXPECT_THROW(compile_cached(compiler, {"kernel", "broken"}), CompileError);
  EXPECT_EQ(compiler.compilations, 2);
}

TEST_F(CompileCache, WorksWhereItCannotBeWritten) {
  setenv("TILETUNE_CACHE", (directory.write("file", "") / "cache").c_str(), 1);
  EXPECT_EQ(compile_cached(compiler, kernel).registers, 96);
}

TEST_F(CompileCache, TrimsWhatWasUsedLongestAgoAndNothingElse) {
  const KernelSource other{"kernel", "more"};
  for (const KernelSource& source : {kernel, other}) {
    compile_cached(compiler, source);
    fs::last_write_time(entry_of(source), fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  compile_cached(compiler, kernel);
  const fs::path foreign = directory.write("notes.txt", std::string(1000, 'x'));
  const uintmax_t one_entry = fs::file_size(entry_of(kernel));

  EXPECT_EQ(trim_compile_cache(one_entry), one_entry);
  EXPECT_TRUE(fs::exists(entry_of(kernel)));
  EXPECT_FALSE(fs::exists(entry_of(other)));
  EXPECT_TRUE(fs::exists(foreign));
}

TEST_F(CompileCache, TrimsWhatAKilledWriterLeft) {
  const fs::path foreign = directory.write("download.partial", "text");
  fs::path abandoned;
  replace_file_with(entry_of(kernel),
                    [&](const fs::path& partial) { std::ofstream(abandoned = partial) << "half"; });
  fs::rename(entry_of(kernel), abandoned);

  EXPECT_EQ(trim_compile_cache(0), 4);
  EXPECT_FALSE(fs::exists(abandoned));
  EXPECT_TRUE(fs::exists(foreign));
}

}  // namespace
}  // namespace tiletune
