#pragma once

#include "db/store/store.hpp"

namespace tiletune {

// What the runner of this build last said of a named problem's work. The setup's method does not matter.
StatedWork stated_work(Store& store, const Setup& setup, const Problem& problem);

}  // namespace tiletune
