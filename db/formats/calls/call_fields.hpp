#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "db/formats/io/input.hpp"
#include "schemas/data_type.hpp"

namespace tiletune {

// The named values of one call, from a table's row or a log's line. Names match as `plain_name` spells them.
// The methods throw InputError, naming the field.
class CallFields {
 public:
  struct Field {
    std::string name;  // As the file spells it.
    std::string value;
  };

  void set(std::string_view name, std::string_view value);

  bool has(std::string_view name) const;
  std::string_view text(std::string_view name, std::optional<std::string_view> if_absent = {}) const;
  // A whole number, which may be 0.
  int64_t size(std::string_view name, std::optional<std::string_view> if_absent = {}) const;
  // False if it is absent.
  bool is_set(std::string_view name) const;

  const std::map<std::string, Field>& by_plain_name() const { return fields_; }

 private:
  std::map<std::string, Field> fields_;
};

// The sets of columns, of which a table's header must have one whole.
using HeaderColumns = std::initializer_list<std::initializer_list<std::string_view>>;

// Whether such a header is among the first lines. Cells may be parted by commas, semicolons or tabs.
bool has_header(const Input& input, HeaderColumns columns);

// Visits the rows under each such header. Titles, comments and empty rows are passed over.
void for_each_row(const Input& input, HeaderColumns columns,
                  const std::function<void(int64_t line, const CallFields&)>& visit);

// Whether some line has all these texts outside a comment. A log may start with anything, so it reads on.
bool has_line_with(const Input& input, std::initializer_list<std::string_view> all_of);

// Visits each distinct line that has one of the marks, from the mark on, with how often it came.
void for_each_logged_call(
    const Input& input, std::initializer_list<std::string_view> marks,
    const std::function<void(int64_t first_line, int64_t count, std::string_view text)>& visit);

// A type as PyTorch names it, such as torch.bfloat16, Half or c10::Float8_e4m3fn. Throws NotTaken.
DataType torch_type(std::string_view name);

}  // namespace tiletune
