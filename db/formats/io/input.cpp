#include "db/formats/io/input.hpp"

#include <fmt/format.h>
#define ZLIB_CONST
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>
#include <utility>

#include "base/error.hpp"

namespace tiletune {
namespace {

constexpr size_t kBlockBytes = 1 << 16;
constexpr int kGzipWindowBits = MAX_WBITS + 16;

std::unique_ptr<std::istream> open_file(const std::filesystem::path& path) {
  auto stream = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*stream) throw InputError(fmt::format("{}: {}", path.string(), std::strerror(errno)));
  return stream;
}

std::string read_all(std::istream& stream) {
  std::ostringstream bytes;
  bytes << stream.rdbuf();
  return std::move(bytes).str();
}

}  // namespace

Input file_input(const std::filesystem::path& path) {
  if (path == "-") return memory_input("standard input", read_all(std::cin));
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    throw InputError(path.string() + ": is a folder, not a file");
  if (!std::filesystem::is_regular_file(path, ignored))
    return memory_input(path.string(), read_all(*open_file(path)));
  return {path.string(), [path] { return open_file(path); }};
}

Input memory_input(std::string name, std::string bytes) {
  return {std::move(name), [shared = std::make_shared<const std::string>(std::move(bytes))] {
            return std::make_unique<std::istringstream>(*shared);
          }};
}

class ByteReader::Inflater {
 public:
  Inflater() {
    if (inflateInit2(&stream_, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  std::string_view next(ByteReader& reader) {
    stream_.next_out = reinterpret_cast<Bytef*>(block_.data());
    stream_.avail_out = block_.size();
    while (stream_.avail_out > 0) {
      if (stream_.avail_in == 0) {
        const std::string_view raw = reader.read_raw();
        if (raw.empty() && between_members_) break;
        stream_.next_in = reinterpret_cast<const Bytef*>(raw.data());
        stream_.avail_in = raw.size();
      }
      const int code = inflate(&stream_, Z_NO_FLUSH);
      between_members_ = code == Z_STREAM_END;
      if (between_members_) {
        inflateReset(&stream_);
      } else if (code != Z_OK) {
        throw InputError(reader.name_ + (code == Z_BUF_ERROR ? ": the gzip data is cut short"
                                                             : ": the gzip data is damaged"));
      }
    }
    return {block_.data(), block_.size() - stream_.avail_out};
  }

 private:
  z_stream stream_{};
  std::string block_ = std::string(kBlockBytes, '\0');
  bool between_members_ = false;
};

ByteReader::ByteReader(const Input& input)
    : name_(input.name), stream_(input.open()), raw_(kBlockBytes, '\0') {
  unread_ = read_raw();
  if (unread_.starts_with("\x1f\x8b")) inflater_ = std::make_unique<Inflater>();
}

ByteReader::~ByteReader() = default;

std::string_view ByteReader::read_raw() {
  if (!unread_.empty()) return std::exchange(unread_, {});
  stream_->read(raw_.data(), std::ssize(raw_));
  if (stream_->bad()) throw InputError(fmt::format("{}: {}", name_, std::strerror(errno)));
  return {raw_.data(), static_cast<size_t>(stream_->gcount())};
}

std::string_view ByteReader::next() { return inflater_ ? inflater_->next(*this) : read_raw(); }

std::string ByteReader::rest() {
  constexpr size_t kMostBytes = size_t{2} << 30;
  std::string bytes;
  for (auto block = next(); !block.empty(); block = next()) {
    if (bytes.size() >= kMostBytes) throw InputError(name_ + ": is larger than 2 GiB");
    bytes += block;
  }
  return bytes;
}

std::string gzipped(std::string_view text) {
  constexpr int kMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, kGzipWindowBits, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const bool whole = deflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_in == text.size();
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (!whole) throw std::runtime_error("the text is too large to compress");
  return packed;
}

void write_gunzipped(const Input& input, const std::filesystem::path& path) {
  std::ofstream file(path, std::ios::binary);
  ByteReader bytes(input);
  for (auto block = bytes.next(); !block.empty() && file; block = bytes.next()) file << block;
  file.close();
  if (!file)
    throw std::runtime_error(fmt::format("cannot write {}: {}", path.string(), std::strerror(errno)));
}

}  // namespace tiletune
