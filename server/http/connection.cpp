#include "server/http/connection.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "server/service/limits.hpp"

namespace tiletune {
namespace {

constexpr size_t kBufferBytes = size_t{16} << 10;

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Connection::Connection(int socket) : socket_(socket), deadline_(Clock::now() + limits::kIdleTime) {}

Connection::~Connection() { close(socket_); }

ssize_t Connection::receive() {
  std::array<char, kBufferBytes> buffer;
  const ssize_t count = recv(socket_, buffer.data(), buffer.size(), 0);
  if (count <= 0) return count;
  input_.erase(0, read_from_);
  read_from_ = 0;
  input_.append(buffer.data(), count);
  bytes_moved_ += count;
  return count;
}

Connection::Head Connection::gather_head() {
  while (true) {
    const std::string_view unread = std::string_view(input_).substr(read_from_);
    const std::string_view head = unread.substr(0, limits::kHeaderBytes);
    if (head.find("\n\r\n") != std::string_view::npos || head.find("\n\n") != std::string_view::npos)
      return Head::complete;
    if (unread.size() >= limits::kHeaderBytes) return Head::too_long;
    if (!unread.empty()) deadline_ = std::min(deadline_.load(), Clock::now() + limits::kSilentTime);
    const ssize_t count = receive();
    if (count <= 0) return count < 0 && would_block() ? Head::incomplete : Head::closed;
  }
}

bool Connection::wait_for(short events) {
  pollfd wanted{.fd = socket_, .events = events};
  is_waiting_ = true;
  const int ready = poll(&wanted, 1, std::chrono::milliseconds(limits::kSilentTime).count());
  is_waiting_ = false;
  return ready > 0 || (ready < 0 && errno == EINTR);
}

ssize_t Connection::read(char* data, size_t size) {
  constexpr size_t kMostUnaccountedBytes = size_t{256} << 10;
  if (unaccounted_bytes_ > kMostUnaccountedBytes) return -1;
  while (!has_input()) {
    if (!may_block_) return -1;
    const ssize_t count = receive();
    if (count == 0) return 0;
    // The client may be waiting for "100 Continue".
    if (count < 0 && !(would_block() && flush() && wait_for(POLLIN))) return -1;
  }
  const size_t count = input_.copy(data, size, read_from_);
  read_from_ += count;
  unaccounted_bytes_ += count;
  bytes_read_ += static_cast<int64_t>(count);
  return static_cast<ssize_t>(count);
}

bool Connection::write(std::string_view data) {
  output_ += data;
  return output_.size() < kBufferBytes || !may_block_ || flush();
}

bool Connection::flush() {
  std::string_view rest = output_;
  while (!rest.empty()) {
    const ssize_t count = send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && would_block() && !may_block_) {
      output_.erase(0, output_.size() - rest.size());
      return true;
    }
    if (count < 0 && !(would_block() && wait_for(POLLOUT))) break;
    if (count < 0) continue;
    rest.remove_prefix(count);
    bytes_moved_ += count;
  }
  if (!rest.empty()) cut();
  output_.clear();
  if (output_.capacity() > 2 * kBufferBytes) output_.shrink_to_fit();
  return rest.empty();
}

void Connection::begin_request() {
  deadline_ = Clock::time_point::max();
  request_start_ = Clock::now();
  bytes_moved_ = 0;
  bytes_read_ = 0;
  note_progress();
}

void Connection::rewind_request() {
  read_from_ -= bytes_read_;
  output_.clear();
}

bool Connection::end_request() {
  deadline_ = Clock::now() + limits::kIdleTime;
  return std::exchange(reply_is_last_, std::nullopt) == false;
}

void Connection::start_closing() {
  constexpr std::chrono::seconds kTimeToReadTheReply{2};
  shutdown(socket_, SHUT_WR);
  is_closing_ = true;
  deadline_ = Clock::now() + kTimeToReadTheReply;
}

bool Connection::discard_input() {
  constexpr int kReadsPerTurn = 64;
  for (int turn = 0; turn < kReadsPerTurn; ++turn) {
    read_from_ = input_.size();
    const ssize_t count = receive();
    if (count <= 0) return count < 0 && would_block();
  }
  return true;
}

bool Connection::is_slow_client(Clock::time_point now) const {
  constexpr double kGraceSeconds = 0.25;
  const double seconds = std::chrono::duration<double>(now - request_start_.load()).count();
  return is_waiting_ && seconds > kGraceSeconds &&
         static_cast<double>(bytes_moved_) < seconds * limits::kSlowClientBytesPerSecond;
}

void Connection::notice_hangup() {
  pollfd wanted{.fd = socket_, .events = POLLRDHUP};
  if (poll(&wanted, 1, 0) > 0) abandoned_.request_stop();
}

void Connection::cut() {
  abandoned_.request_stop();
  shutdown(socket_, SHUT_RDWR);
  deadline_ = Clock::time_point::max();  // So that cut_idlest picks a different connection next.
}

}  // namespace tiletune
