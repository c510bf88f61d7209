find_package(GTest REQUIRED)
include(GoogleTest)
include(${PROJECT_SOURCE_DIR}/cmake/PythonTests.cmake)

# Every folder with a CMakeLists.txt is a test program or a helper for one.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM lists ${CMAKE_CURRENT_LIST_FILE})
list(FILTER lists EXCLUDE REGEX "/fixtures/")
foreach(list_file IN LISTS lists)
  get_filename_component(folder ${list_file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
