find_package(CLI11 REQUIRED)
# Commands register themselves, so they are objects. tests/extension links them into programs of its own.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tiletune_commands OBJECT ${sources})
tiletune_compile_by_folder(tiletune_commands)
target_link_libraries(tiletune_commands PUBLIC tiletune_routes tiletune_remote tiletune_inspect tiletune_user tiletune_plans PRIVATE CLI11::CLI11)
# Commands only pass requests on and print replies, so more optimization would just lengthen the build.
target_compile_options(tiletune_commands PRIVATE $<$<CONFIG:Release>:-O1>)
# Parsing a command line takes no time, and optimizing CLI11 takes a great deal.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(tiletune_cli)
set_target_properties(tiletune_cli PROPERTIES OUTPUT_NAME tiletune)
target_link_libraries(tiletune_cli PRIVATE tiletune_commands tiletune_routes)
