# With seep installed: cmake -B build && cmake --build build && ctest --test-dir build
# For a prefix of your own, add -DCMAKE_PREFIX_PATH=PREFIX to the first command.
cmake_minimum_required(VERSION 3.20)
project(soak C)
enable_testing()

find_program(SEEP seep REQUIRED)
find_path(SEEP_INCLUDE seep.h REQUIRED)

add_executable(soak-test soak-test.c)
target_include_directories(soak-test PRIVATE ${SEEP_INCLUDE})
target_compile_options(soak-test PRIVATE -g)

add_test(NAME no-growth COMMAND ${SEEP} check --max-growth 16B/iter -- $<TARGET_FILE:soak-test>)
