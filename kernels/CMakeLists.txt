# A source's folder decides its target, wherever that folder is. So a new operation or family needs no line here.

# Pure functions, and all of the kernels that db/ may link.
tiletune_part(tiletune_space FOLDERS . ONLY "(^|/)space/" USES tiletune_schemas)

tiletune_part(tiletune_runtime FOLDERS runtime USES tiletune_space Threads::Threads xxhash)
tiletune_embed(tiletune_runtime device_sources GLOBS *.hip *.cuh *.h)

tiletune_part(tiletune_kernels FOLDERS . EXCEPT "(^|/)(space|runtime|verify|timing|inspect|user)/" USES tiletune_runtime)

tiletune_part(tiletune_verify FOLDERS . ONLY "(^|/)(verify|timing)/" USES tiletune_kernels)

# For `tiletune compile` and the tests. libtiletune does not link it.
tiletune_part(tiletune_inspect FOLDERS inspect USES tiletune_runtime)

# Users' own sources, for `--kernel`. libtiletune does not link it.
find_package(muparser REQUIRED)
find_package(nlohmann_json REQUIRED)
tiletune_part(tiletune_user FOLDERS user USES tiletune_verify nlohmann_json::nlohmann_json)
target_link_libraries(tiletune_user PRIVATE muparser::muparser)

# The host's number crunching is far too slow unoptimized, whatever the build type.
file(GLOB host_loops CONFIGURE_DEPENDS */cpu/*.cpp */verify/host_*.cpp timing/host_*.cpp verify/workspace.cpp)
list(FILTER host_loops EXCLUDE REGEX "/kernels/runtime/")
set_source_files_properties(${host_loops} PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
