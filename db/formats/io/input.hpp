#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

namespace tiletune {

// Something that can be read from its start any number of times.
struct Input {
  std::string name;  // For messages.
  std::function<std::unique_ptr<std::istream>()> open;
};

// "-" is standard input. That and other pipes are read into memory here.
Input file_input(const std::filesystem::path& path);
Input memory_input(std::string name, std::string bytes);

// An input's bytes, gunzipped if they are gzip. Damage throws InputError.
class ByteReader {
 public:
  explicit ByteReader(const Input& input);
  ByteReader(const ByteReader&) = delete;
  ByteReader& operator=(const ByteReader&) = delete;
  ~ByteReader();

  // The next block, valid until the next call. Only the last block is short; after it, blocks are empty.
  std::string_view next();
  std::string rest();

 private:
  class Inflater;
  std::string_view read_raw();

  std::string name_;
  std::unique_ptr<std::istream> stream_;
  std::string raw_;
  std::string_view unread_;
  std::unique_ptr<Inflater> inflater_;
};

// Deterministic: the same text always gives the same bytes.
std::string gzipped(std::string_view text);

// Copies the input's bytes into a file, gunzipped if they are gzip.
void write_gunzipped(const Input& input, const std::filesystem::path& path);

}  // namespace tiletune
