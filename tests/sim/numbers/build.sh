#!/usr/bin/env bash
# build.sh PYTORCH_FOLDER CUDA_INCLUDE LIBRARY: compiles this folder against one build of PyTorch. The driver runs it.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/environment.sh
source "$here/../../../scripts/environment.sh"
pytorch=$1 cuda_include=$2 library=$3

mkdir -p "$(dirname "$library")"
exec 9>"$library.lock" </dev/null >&2
flock 9
[[ -e $library ]] && exit

use_compiler_cache
cd "$root"
# A generator's seed is private, and its getter would make a CUDA call.
${CMAKE_CXX_COMPILER_LAUNCHER:+"$CMAKE_CXX_COMPILER_LAUNCHER"} g++ -std=c++20 -O0 -fPIC -fvisibility=hidden \
    -fno-access-control -DNDEBUG -Wall -Wextra -Wno-missing-field-initializers -Itests/sim \
    -isystem "$pytorch/include" -isystem "$cuda_include" -c tests/sim/numbers/observer.cc -o "$library.o"
# Its undefined symbols are found in these, which are loaded by then.
g++ -shared "$library.o" -o "$library.new" -L"$pytorch/lib" -lc10 -lc10_cuda -ltorch_cpu -ltorch_cuda
mv "$library.new" "$library"
rm "$library.o"
