# What only the frameworks need.

# In a folder of its own, so that it stands in only on request.
sim_library(sim_nccl libnccl.so.2 "" nccl/api.cpp nccl/communicator.cpp)
add_fallbacks(sim_nccl nccl -)
set_target_properties(sim_nccl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim/nccl)
