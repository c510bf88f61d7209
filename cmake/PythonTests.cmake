# Python tests are always registered, and look for their tools when they run, so none can be left out in silence.

# tiletune_python_test(name test [FOLDER dir] [PYTEST | TORCH] [LOADS_LIBRARY]): `test` is a name for unittest,
# such as `module` or `module.Class.method`. It runs in FOLDER, by default the current one. TILETUNE names the
# program, and TILETUNE_BUILD_DIR its folder.
#   PYTEST         `test` is a file for pytest.
#   TORCH          it runs under a Python that has PyTorch, or is skipped.
#   LOADS_LIBRARY  it can import the checkout's package, with this build's libtiletune.
function(tiletune_python_test name test)
  cmake_parse_arguments(TEST "PYTEST;TORCH;LOADS_LIBRARY" "FOLDER" "" ${ARGN})
  set(kind unittest)
  if(TEST_PYTEST)
    set(kind pytest)
  elseif(TEST_TORCH)
    set(kind torch)
  endif()
  set(environment TILETUNE=$<TARGET_FILE:tiletune_cli> TILETUNE_BUILD_DIR=${CMAKE_BINARY_DIR})
  if(TEST_LOADS_LIBRARY)
    list(APPEND environment
      TILETUNE_LIBRARY=$<TARGET_FILE:tiletune_shared> PYTHONPATH=${PROJECT_SOURCE_DIR}/client/python)
  endif()
  get_filename_component(folder ./${TEST_FOLDER} ABSOLUTE)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/support/run-python-test ${kind} ${test}
           WORKING_DIRECTORY ${folder})
  # The expression finds a module that skipped itself whole, and not one whose set-up failed.
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}"
    SKIP_RETURN_CODE 77 SKIP_REGULAR_EXPRESSION "Ran 0 tests[^(]*[(]skipped=")
  # Python cannot load a library that was built with a sanitizer.
  if(TEST_LOADS_LIBRARY AND CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    set_tests_properties(${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

# tiletune_python_tests(prefix pattern [options as above]): a test PREFIX.STEM for each file that fits the pattern.
function(tiletune_python_tests prefix pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  if(NOT files)
    message(FATAL_ERROR "no test fits ${CMAKE_CURRENT_SOURCE_DIR}/${pattern}")
  endif()
  foreach(file IN LISTS files)
    get_filename_component(stem ${file} NAME_WE)
    get_filename_component(folder ${file} DIRECTORY)
    file(RELATIVE_PATH folder ${CMAKE_CURRENT_SOURCE_DIR} ${folder})
    tiletune_python_test(${prefix}.${stem} ${stem}.py FOLDER ./${folder} ${ARGN})
  endforeach()
endfunction()
