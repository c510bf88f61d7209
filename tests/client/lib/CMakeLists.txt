tiletune_test(library_test USES tiletune_shared tiletune_store tiletune_runtime)
add_dependencies(library_test stand_in_hip tiletune_cli)
# The library exports only its C functions, and this is tested on structs that it does not have.
target_sources(library_test PRIVATE ${PROJECT_SOURCE_DIR}/client/lib/sized_struct.cpp)
target_compile_definitions(library_test PRIVATE TILETUNE_VERSION="${PROJECT_VERSION}")

add_executable(library_from_c from_c.c)
set_target_properties(library_from_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(library_from_c PRIVATE -Wpedantic)
target_link_libraries(library_from_c PRIVATE tiletune_options tiletune_shared)
add_test(NAME library_from_c COMMAND library_from_c)

add_executable(lookup_cost ${PROJECT_SOURCE_DIR}/scripts/bench/lookup_cost.cpp)
target_link_libraries(lookup_cost PRIVATE tiletune_options tiletune_shared)

# The package test builds this against an installed tiletune. Compiling it here lets clang-tidy check it.
add_library(package_consumer OBJECT ${PROJECT_SOURCE_DIR}/tests/server/service/fixtures/consumer/main.cpp)
target_link_libraries(package_consumer PRIVATE tiletune_options tiletune_shared)
