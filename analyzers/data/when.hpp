// Which batch a program was at, and which of its samples held a bad value.
#pragma once

#include <string_view>

#include "analyzers/common/draft.hpp"

namespace cudiag {

// Null unless one is proved. Of equal tensors in one batch, it is the one with `usual_name` in its name.
const ValueSource* source_of_values(const Companion& companion, const Launch& launch, std::string_view usual_name);

// For a launch whose scan found a bad value. `passed` is how often the same check had passed.
void say_when(Draft& draft, const Companion& companion, const Launch& launch, const ValueSource* source,
              std::uint64_t passed);

// For any other finding, the batch of the loop that it happened in. It also says if PyTorch was too new or old to ask.
void add_batch(Finding& finding, const Evidence& evidence);

}  // namespace cudiag
