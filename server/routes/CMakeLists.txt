# Routes register themselves, so they are objects: a static library would drop them as unused.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tiletune_routes OBJECT ${sources})
tiletune_compile_by_folder(tiletune_routes)

file(GLOB parts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/db/*/CMakeLists.txt ${PROJECT_SOURCE_DIR}/server/*/CMakeLists.txt)
list(REMOVE_ITEM parts ${CMAKE_CURRENT_LIST_FILE})
list(TRANSFORM parts REPLACE "^.*/([^/]+)/CMakeLists.txt$" "$<TARGET_NAME_IF_EXISTS:tiletune_\\1>")
target_link_libraries(tiletune_routes PUBLIC tiletune_kernels ${parts})
target_compile_definitions(tiletune_routes PUBLIC TILETUNE_VERSION="${PROJECT_VERSION}")
