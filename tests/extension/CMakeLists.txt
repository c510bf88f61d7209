# The whole program, with a toy operation linked in.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(program tiletune_toy tiletune_later_toy)
  add_executable(${program} ${sources})
  target_link_libraries(${program} PRIVATE tiletune_commands tiletune_routes)
  target_compile_options(${program} PRIVATE -O0)
endforeach()
target_compile_definitions(tiletune_later_toy PRIVATE LATER_RELEASE)

tiletune_python_test(extension test_extension)
