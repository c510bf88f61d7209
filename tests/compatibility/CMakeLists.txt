find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

file(GLOB callers CONFIGURE_DEPENDS releases/*/caller.c)
foreach(caller IN LISTS callers)
  get_filename_component(folder ${caller} DIRECTORY)
  get_filename_component(release ${folder} NAME)
  add_executable(caller_${release} ${caller})
  set_target_properties(caller_${release} PROPERTIES
    C_STANDARD 99 C_EXTENSIONS OFF BUILD_RPATH $<TARGET_FILE_DIR:tiletune_shared>)
  target_compile_options(caller_${release} PRIVATE -Wpedantic)
  # Linking the file, not the target, keeps today's header off the include path.
  target_link_libraries(caller_${release} PRIVATE tiletune_options $<TARGET_LINKER_FILE:tiletune_shared> m)
  add_dependencies(caller_${release} tiletune_shared)
  add_test(NAME compatibility.${release}_caller COMMAND caller_${release})
endforeach()

file(GLOB recordings CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/releases releases/*/*/*.json.gz)
# Python cannot load a library that was built with a sanitizer.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  list(FILTER recordings EXCLUDE REGEX "/python\\.json\\.gz$")
endif()
foreach(recording IN LISTS recordings)
  string(REPLACE ".json.gz" "" name ${recording})
  string(REGEX REPLACE "[^A-Za-z0-9]" "_" name ${name})
  add_test(NAME compatibility.${name}
           COMMAND Python3::Interpreter -B -m unittest test_releases.Replay.test_${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(compatibility.${name} PROPERTIES
    TIMEOUT 900 ENVIRONMENT "TILETUNE=$<TARGET_FILE:tiletune_cli>")
endforeach()

add_test(NAME compatibility.comparison COMMAND Python3::Interpreter -B -m unittest test_comparison
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
