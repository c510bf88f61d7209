#pragma once

#include <string>

namespace tiletune {

class Worker;

// Answers one request of the runner protocol. Neither line has a line ending. A bad request gets `failed`.
std::string answer(Worker& worker, const std::string& line);

// Answers standard input on standard output, and ends the process when the input ends.
[[noreturn]] void run_worker(const std::string& device_id);

}  // namespace tiletune
