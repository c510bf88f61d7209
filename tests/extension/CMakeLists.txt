# The whole program, with a toy operation linked in.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(program tiletune_toy tiletune_later_toy)
  add_executable(${program} ${sources})
  target_link_libraries(${program} PRIVATE tiletune_commands tiletune_routes)
  target_compile_options(${program} PRIVATE -O0)
endforeach()
target_compile_definitions(tiletune_later_toy PRIVATE LATER_RELEASE)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_test(NAME extension COMMAND Python3::Interpreter -B -m unittest -v test_extension
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(extension PROPERTIES TIMEOUT 900 ENVIRONMENT "TILETUNE=$<TARGET_FILE:tiletune_cli>")
