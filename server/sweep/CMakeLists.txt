find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)

tiletune_part(tiletune_sweep FOLDERS . USES tiletune_service tiletune_runtime Threads::Threads)
target_link_libraries(tiletune_sweep PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
# Unoptimized, a search step is a hundred times slower.
set_source_files_properties(search/config_grid.cpp search/gaussian_process.cpp search/surrogate.cpp
  PROPERTIES COMPILE_OPTIONS -O2)
