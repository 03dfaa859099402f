#!/bin/sh
# Fuzzes the C kernels under AddressSanitizer and UBSan, then stresses the pool under ThreadSanitizer.
# Needs Linux and GCC. FUZZ_SECONDS sets the length of the run and FUZZ_SEED its first seed.
set -eu
cd "$(dirname "$0")/../.."
python=${PYTHON:-python3}
seconds=${FUZZ_SECONDS:-10}
sources=kernels/native/csrc
build=build/sanitize
flags="-O1 -g -Wall -Wextra -Werror -pthread -fopenmp-simd"
mkdir -p $build

includes=$($python -c "import numpy, sysconfig; print('-isystem', sysconfig.get_path('include'), '-isystem', numpy.get_include())")
gcc $flags $includes -DPy_LIMITED_API=0x030B0000 -fsanitize=address,undefined -fno-sanitize-recover=all \
    -shared -fPIC $sources/*.c -lm -o $build/_native.so
# Python leaks at exit by design. A spoilt size may ask for terabytes, which must fail as it would without ASan.
LD_PRELOAD=$(gcc -print-file-name=libasan.so) PYTHONMALLOC=malloc \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=256:log_path=$build/asan \
    $python tests/native/fuzz.py $build/_native.so "$seconds" "${FUZZ_SEED:-0}" ||
    { grep -hv "failed to allocate" $build/asan.* >&2; rm -f $build/asan.*; exit 1; }
rm -f $build/asan.*

gcc $flags -fsanitize=thread -I$sources tests/native/pool_stress.c $sources/pool.c $sources/buffers.c \
    $sources/platform.c -lm -o $build/pool_stress
TSAN_OPTIONS=halt_on_error=1 $build/pool_stress "$(((seconds + 2) / 3))"
