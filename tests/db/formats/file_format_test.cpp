#include "db/formats/file_format.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "db/formats/exported_problem.hpp"
#include "db/formats/io/line_reader.hpp"
#include "db/formats/problem_list.hpp"
#include "tests/support/files.hpp"
#include "tests/support/refusal.hpp"

namespace tiletune {
namespace {

// A title, and then ARCH|PROBLEM|PERFCONFIG for each winner.
constexpr std::string_view kBarsTitle = "bars\n";

void read_bars(const Input& input, const ResultLabels&, const ResultVisitor& visitor) {
  LineReader lines(input);
  lines.next();
  while (const auto line = lines.next()) {
    const auto cells = split(*line, '|');
    ResultRow row{.measurement = {.problem = parse_problem(cells.at(1)), .role = Role::winner}};
    set_target(row, cells.at(0));
    set_perfconfig(row, cells.at(2), "mine");
    visitor.row(row);
  }
}

Omissions write_bars(Store& store, const ExportOptions& options, const TextSink& sink) {
  sink(kBarsTitle);
  return for_each_exported_problem(store, options, [&](const ExportedProblem& exported) {
    sink(exported.fullest_target_name() + '|' + to_string(exported.problem) + '|' +
         exported.configs.at(0).spelling + '\n');
  });
}

class AddedFormat : public ::testing::Test {
 protected:
  AddedFormat() {
    formats.push_back(
        {.name = "bars",
         .description = "a file of bars",
         .recognize = [](const Input& input) { return LineReader(input).head().starts_with(kBarsTitle); },
         .read_results = read_bars,
         .write = write_bars});
  }

  ImportResult import(const std::string& text) {
    return import_results(store, memory_input("file", text), {}, formats);
  }

  std::vector<FileFormat> formats{file_formats().begin(), file_formats().end()};
  testing::TemporaryDirectory folder;
  Store store{folder / "test.db"};
};

TEST_F(AddedFormat, IsRecognizedImportedAndExported) {
  const std::string text =
      "bars\ngfx942|" + to_string(parse_problem("-t f16 -g 1 -m 2 -n 3 -k 4")) + "|tile=64\n";
  const ImportResult result = import(text);
  EXPECT_EQ(result.format, "bars");
  EXPECT_EQ(result.counts.added, 1);
  std::string exported;
  export_results(store, formats.back(), {{"mine"}}, [&](std::string_view part) { exported += part; });
  EXPECT_EQ(exported, text);
}

TEST_F(AddedFormat, IsNamedWhereAFileIsNotRecognized) {
  EXPECT_TRUE(testing::refuses([&] { import("stripes\n"); }, {"a tiletune database or a file of bars"}));
}

TEST(FileFormats, ASignatureGoesBeforeASearchForAHeader) {
  const Input input = memory_input("file", "# tiletune snapshot v1\n# arch\ttestVector\tperfConfig\n");
  ASSERT_TRUE(exported_format("tsv").recognize(input));
  EXPECT_EQ(recognize_format(input, file_formats(), [](const FileFormat&) { return true; })->name,
            "snapshot");
}

TEST(FileFormats, NameACommentOrAFenceInJsonAsTheCause) {
  const auto refuses = [](const std::string& text, const std::string& cause) {
    const Input input = memory_input("GEMM-A16W16-N=8-K=8.json", text);  // AITER's file needs such a name.
    return testing::refuses([&] { read_workload(input, {}); }, {cause});
  };
  for (const std::string json : {R"({"hidden_size": 8})", R"({"M_LEQ_8": {}})", "[[1, 2]]"}) {
    for (const char* comment : {"// Mine\n", "# a\r\n\r\n# {b\r\n", "/* \"a\n*/ ", " /**/ // a\r"})
      EXPECT_TRUE(refuses(comment + json, "json:1: JSON allows no comments")) << comment << json;
  }
  EXPECT_TRUE(refuses("{\n\"hidden_size\": 8 // Mine\n}", "json:2: JSON allows no comments"));
  EXPECT_TRUE(refuses(R"({"hidden_size": "\#"})", "not valid JSON"));
  EXPECT_TRUE(refuses("```json\n{\"hidden_size\": 8}\n```\n", "json:1: remove the Markdown fences"));
  EXPECT_TRUE(refuses("/* Never closed", "expected a flag"));
}

TEST(FileFormats, AreThoseThatOpenApiLists) {
  std::vector<std::string> names;
  for (const FileFormat& format : file_formats()) {
    if (format.is_exported()) names.emplace_back(format.name);
  }
  const auto api = nlohmann::json::parse(testing::read_file(testing::source_dir() / "schemas/openapi.json"));
  EXPECT_EQ(api.at("components").at("parameters").at("required_format").at("schema").at("enum"), names);
}

}  // namespace
}  // namespace tiletune
