find_package(nlohmann_json REQUIRED)
# All but the C functions. `tiletune compile --cache` links it too, to compile exactly what the library would.
tiletune_part(tiletune_plans FOLDERS . EXCEPT "c_api"
  USES tiletune_kernels tiletune_select tiletune_remote nlohmann_json::nlohmann_json)
target_include_directories(tiletune_plans PUBLIC include)
target_compile_definitions(tiletune_plans PRIVATE TILETUNE_VERSION="${PROJECT_VERSION}")

add_library(tiletune_shared SHARED c_api.cpp)
add_library(tiletune::tiletune ALIAS tiletune_shared)
target_include_directories(tiletune_shared PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(tiletune_shared PRIVATE tiletune_plans)
target_compile_definitions(tiletune_shared PRIVATE TILETUNE_VERSION="${PROJECT_VERSION}")

# Only the C functions are exported. It is never unloaded, as captured graphs use its kernels and memory.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(tiletune_shared PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(tiletune_shared PROPERTIES
  OUTPUT_NAME tiletune EXPORT_NAME tiletune VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
