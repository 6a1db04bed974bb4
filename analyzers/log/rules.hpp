// What messages mean, from the files in rules/. docs/explain.md describes their keys.
#pragma once

#include "cudiag/evidence/calls.hpp"
#include "cudiag/message_rules.hpp"

namespace cudiag {

const MessageRules& message_rules();

// What a status means when nothing else is known.
Meaning meaning_of(const Status& status);

}  // namespace cudiag
