# Helpers that every folder's CMakeLists.txt uses.

add_library(tiletune_options INTERFACE)
target_include_directories(tiletune_options INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
# Designated initializers leave fields at their defaults on purpose, and g++ 12's -Wrestrict misfires
# on std::string concatenation (GCC bug 105329). -Wsubobject-linkage takes each file of a unity build for a header.
target_compile_options(tiletune_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict -Wno-subobject-linkage>
  $<$<BOOL:${TILETUNE_WERROR}>:-Werror>)

# Compiles the target's sources a folder at a time. Most of a file's cost is the standard library's, fmt's and
# JSON's templates, which a folder then pays once. So the files of one folder must not define the same name.
function(tiletune_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(path ${source} ABSOLUTE)
    get_filename_component(folder ${path} DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TILETUNE_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# tiletune_part(name FOLDERS dir... [ONLY regex] [EXCEPT regex] [USES target...]): a static library of the
# sources under the folders. The expressions are matched against paths relative to the current folder.
function(tiletune_part name)
  cmake_parse_arguments(PART "" "ONLY;EXCEPT" "FOLDERS;USES" ${ARGN})
  list(TRANSFORM PART_FOLDERS APPEND "/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${PART_FOLDERS})
  if(PART_ONLY)
    list(FILTER sources INCLUDE REGEX ${PART_ONLY})
  endif()
  if(PART_EXCEPT)
    list(FILTER sources EXCLUDE REGEX ${PART_EXCEPT})
  endif()
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC tiletune_options ${PART_USES})
  tiletune_compile_by_folder(${name})
endfunction()

# tiletune_embed(target function GLOBS pattern...): compiles files into the target, behind
# `std::span<const EmbeddedFile> tiletune::function()`. Paths are relative to the project's root, and sorted.
function(tiletune_embed target function)
  cmake_parse_arguments(EMBED "" "" "GLOBS" ${ARGN})
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${EMBED_GLOBS})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFUNCTION=${function} "-DFILES=${files}"
            -DOUTPUT=${output} -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

# tiletune_test(name [USES target...]): a GoogleTest program of this folder's *_test.cpp files.
function(tiletune_test name)
  cmake_parse_arguments(TEST "" "" "USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE tiletune_options GTest::gmock GTest::gtest_main ${TEST_USES})
  # The tests' own code gains nothing from optimization, and compiles three times sooner without it.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 600 ENVIRONMENT_MODIFICATION "TILETUNE_SOURCE_DIR=set:${PROJECT_SOURCE_DIR}")
endfunction()

# Adds each direct subfolder that has a CMakeLists.txt.
function(tiletune_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list_file IN LISTS lists)
    get_filename_component(folder ${list_file} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()
