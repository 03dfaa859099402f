#!/bin/sh
# Fuzzes the C kernels under AddressSanitizer and UBSan, then stresses the pool under ThreadSanitizer.
# Needs Linux and GCC. FUZZ_SECONDS sets the length of the run and FUZZ_SEED its first seed.
set -eu
cd "$(dirname "$0")/../.."
python=${PYTHON:-python3}
seconds=${FUZZ_SECONDS:-10}
sources=kernels/native/csrc
build=build/sanitize
flags="-O1 -g -Wall -Wextra -Werror -pthread -fopenmp-simd -ffp-contract=off"
rm -rf $build
mkdir -p $build

includes=$($python -c "import numpy, sysconfig; print('-isystem', sysconfig.get_path('include'), '-isystem', numpy.get_include())")
checks="-fsanitize=address,undefined -fno-sanitize-recover=all"
find $sources -name '*.c' | xargs -P "$(nproc)" -I {} sh -c \
    "gcc $flags $includes $checks -DPy_LIMITED_API=0x030B0000 -fPIC -c {} -o $build/\$(basename {} .c).o"
gcc $flags $checks -shared $build/*.o -lm -o $build/_native.so
for fuzzer in fuzz.py fuzz_tapes.py; do
    # Python leaks at exit by design. A spoilt size may ask for terabytes, which must fail as it would without ASan.
    LD_PRELOAD=$(gcc -print-file-name=libasan.so) PYTHONMALLOC=malloc \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=256:log_path=$build/asan \
        $python tests/native/$fuzzer $build/_native.so "$seconds" "${FUZZ_SEED:-0}" ||
        { grep -hv "failed to allocate" $build/asan.* >&2; exit 1; }
done

gcc $flags -fsanitize=thread -I$sources tests/native/pool_stress.c $sources/pool.c $sources/buffers.c \
    $sources/platform.c -lm -o $build/pool_stress
TSAN_OPTIONS=halt_on_error=1 $build/pool_stress "$(((seconds + 2) / 3))"
