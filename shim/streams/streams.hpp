// Gives each stream that the program uses a slot in the record.
#pragma once

#include "streams/state.hpp"

namespace cudiag::shim {

// `context` is the current one, which a default stream belongs to. `handle` is never 0: see Call::stream().
// Null if it has not been used.
record::Stream* find_stream(Word context, Word handle);

// Gives it a slot in the record, or the overflow slot.
record::Stream& open_stream(Word context, Word handle);

void note_stream_created(Word handle, bool is_blocking);
int device_of_stream(Word handle);  // -1 if its creation was not seen

// Before the handle ends.
void close_stream(record::Stream& stream);
void forget_stream(Word handle);

void reset_streams_after_fork();

}  // namespace cudiag::shim
