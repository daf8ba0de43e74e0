add_executable(mica-phase-kernels main.c memory.c control.c arithmetic.c code_size.c slow_instructions.c system.c)
# The compiler must not vectorise or unroll: each kernel's instructions are the experiment.
target_compile_options(mica-phase-kernels PRIVATE -Wall -Wextra -Wno-unused-parameter -O2 -fno-tree-vectorize -fno-unroll-loops)
install(TARGETS mica-phase-kernels DESTINATION ${BUILT})
