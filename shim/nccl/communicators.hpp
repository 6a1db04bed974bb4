// NCCL's communicators, each under an id that all its members work out alike.
#pragma once

#include "calls/nccl.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {

inline record::Job& job() { return the_record().job; }

inline bool was_accepted(const Call& call) { return call.status() == 0 || call.status() == nccl_in_progress; }

// Between ncclGroupStart() and ncclGroupEnd(), calls only say what is to be done.
inline constinit thread_local int group_depth = 0;

// The entry of a communicator that `call` is about to use. Null if there is no room for it.
record::Communicator* communicator_in_use(Word handle, const Call& call);

// After a group that succeeded, in which communicators may have been made.
void note_joins_finished();

void on_init_rank(Call& call);
void on_init_scalable(Call& call);
void on_init_all(Call& call);
void on_split(Call& call);
void on_shrink(Call& call);
void on_get_async_error(Call& call);
void on_abort(Call& call);
void on_destroy(Call& call);

}  // namespace cudiag::shim
