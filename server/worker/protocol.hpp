#pragma once

#include <string>
#include <vector>

namespace tiletune {

class Worker;

// Answers one request of the runner protocol. Neither line has a line ending. A bad request gets `failed`.
std::string answer(Worker& worker, const std::string& line);

// Answers standard input on standard output, and ends the process when the input ends. It tunes the
// described kernels, or else the built-in ones.
[[noreturn]] void run_worker(const std::string& device_id, const std::vector<std::string>& description_files);

}  // namespace tiletune
